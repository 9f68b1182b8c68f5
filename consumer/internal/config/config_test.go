package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

// input is a file, and variables and flags separated by spaces.
type input struct {
	yaml, env, flags string
	need             Need
}

func (in input) load(t *testing.T) (Config, []string, error) {
	t.Helper()
	args := strings.Fields(in.flags)
	if in.yaml != "" {
		path := filepath.Join(t.TempDir(), "r.yaml")
		if err := os.WriteFile(path, []byte(in.yaml), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--config", path)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return Load(flags, strings.Split(in.env, " "), in.need)
}

func TestAccepted(t *testing.T) {
	t.Parallel()
	shared := Bucket{Name: "blobs", Provider: "s3", Versions: "keep", Sweep: Sweep{MaxShare: 0.1}, References: []string{"SELECT clé FROM t WHERE clé = ANY($1)"}}
	const sharedYAML = "buckets:\n- name: blobs\n  namespace: \"\"\n  references:\n  - SELECT clé FROM t WHERE clé = ANY($1)\n"
	for name, c := range map[string]struct {
		input
		change func(*Config)
	}{
		"nothing":       {input{}, func(*Config) {}},
		"only comments": {input{yaml: "# later\n---\n"}, func(*Config) {}},
		"flag, then variable, then file": {
			input{yaml: "retention: {grace: 1d, min_grace: 1d, backup: 1d}", env: "REAPER_RETENTION_GRACE=2d REAPER_RETENTION_MIN_GRACE=2d", flags: "--retention.grace 3d"},
			func(c *Config) { c.Retention.Grace, c.Retention.MinGrace, c.Retention.Backup = 3*day, 2*day, day }},
		"short windows, allowed": {input{flags: "--retention.allow_short --retention.upload_safety 0s --purge.enabled=false"},
			func(c *Config) { c.Retention.AllowShort, c.Retention.UploadSafety, c.Purge.Enabled = true, 0, false }},
		"values on their limits": {input{flags: "--retention.upload_safety 1h --retention.orphan_age 24h --purge.lease 1s"},
			func(c *Config) {
				c.Retention.UploadSafety, c.Retention.OrphanAge, c.Purge.Lease = time.Hour, day, time.Second
			}},
		"an empty namespace":    {input{yaml: sharedYAML}, func(c *Config) { c.Buckets = []Bucket{shared} }},
		"a file from Windows":   {input{yaml: "\ufeff\r\n" + strings.ReplaceAll(sharedYAML, "\n", "\r\n\r\n")}, func(c *Config) { c.Buckets = []Bucket{shared} }},
		"a variable's line end": {input{env: "REAPER_S3_REGION=auto\r"}, func(c *Config) { c.S3.Region = "auto" }},
		"names keep what the file says of them": {input{yaml: sharedYAML + "- name: other", env: "REAPER_BUCKETS=media,blobs"},
			func(c *Config) { c.Buckets = []Bucket{DefaultBucket("media"), shared} }},
		"history for ever": {input{flags: "--retention.history 0s"}, func(c *Config) { c.Retention.History = 0 }},
		"a schedule": {input{yaml: "buckets: [{name: one, sweep: {every: 1d, apply: true, max_share: 0.25}}]"}, func(c *Config) {
			c.Buckets = []Bucket{DefaultBucket("one")}
			c.Buckets[0].Sweep = Sweep{Every: day, Apply: true, MaxShare: 0.25}
		}},
		"conditional deletes": {
			input{yaml: "buckets: [{name: one, conditional_deletes: false}, {name: two, conditional_deletes: true}]"},
			func(c *Config) {
				c.Buckets = []Bucket{DefaultBucket("one"), DefaultBucket("two")}
				c.Buckets[0].Unconditional = true
			}},
		"merge keys": {input{yaml: "buckets:\n- &b {name: one, unique_keys: yes}\n- {<<: *b, name: two}"}, func(c *Config) {
			c.Buckets = []Bucket{DefaultBucket("one"), DefaultBucket("two")}
			c.Buckets[0].UniqueKeys, c.Buckets[1].UniqueKeys = true, true
		}},
		"a password that looks like a number": {input{yaml: "nats: {user: u, password: 0123}"}, func(c *Config) { c.NATS.User, c.NATS.Password = "u", "0123" }},
	} {
		want := Default()
		c.change(&want)
		if got, warnings, err := c.load(t); err != nil || len(warnings) > 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, %v\n got %+v\nwant %+v", name, err, warnings, got, want)
		}
	}
}

func TestRefused(t *testing.T) {
	t.Parallel()
	for in, want := range map[input]string{
		{env: "REAPER_RETENTION_GRACE="}:                                      "retention.grace (from REAPER_RETENTION_GRACE)",
		{flags: "--retention.grace 0"}:                                        "retention.grace (from --retention.grace)",
		{flags: "--retention.orphan_age=-5h"}:                                 "negative",
		{yaml: "retention:\n  grace: abc"}:                                    `r.yaml line 2): "abc" is not a duration`,
		{yaml: "retention:\n  grace:"}:                                        "has no value",
		{flags: "--retention.upload_safety 59m"}:                              "retention.allow_short",
		{flags: "--retention.transcode_safety 59m"}:                           "retention.allow_short",
		{flags: "--retention.orphan_age 23h"}:                                 "retention.allow_short",
		{flags: "--retention.allow_short --retention.orphan_age 0s"}:          "retention.orphan_age",
		{flags: "--purge.lease 999ms"}:                                        "at least 1s",
		{flags: "--purge.concurrency 1025"}:                                   "from 0 to 1024",
		{flags: "--purge.concurrency 1.5"}:                                    "whole number",
		{flags: "--purge.enabled=maybe"}:                                      "neither true nor false",
		{flags: "--http.listen 8080"}:                                         "http.listen",
		{flags: "--nats.subject_prefix a..b"}:                                 "nats.subject_prefix",
		{flags: "--log.level loud"}:                                           "debug, info",
		{flags: "--s3.endpoint minio:9000"}:                                   "s3.endpoint",
		{need: NeedDatabase}:                                                  "REAPER_DATABASE_URL",
		{need: NeedBuckets}:                                                   "REAPER_BUCKETS",
		{env: "REAPER_BUCKETS=one,,two"}:                                      "a name is empty",
		{env: "REAPER_BUCKETS=one,one"}:                                       "buckets[1].name (from REAPER_BUCKETS)",
		{env: "REAPER_CONFIG=missing.yaml"}:                                   `"missing.yaml" (from REAPER_CONFIG)`,
		{yaml: "\nretension:\n  grace: 1d"}:                                   "line 2): unknown key; the nearest known one is retention",
		{yaml: "grace: 1d"}:                                                   "retention.grace",
		{yaml: "buckets:\n- name: one\n  reference: []"}:                      "buckets[0].references",
		{yaml: "buckets: [media]"}:                                            "namespace, provider",
		{yaml: "buckets:\n- name: one\n  namespace:"}:                         "has no value",
		{yaml: "buckets:\n- name: one\n  namespace: {tenant}"}:                "in quotes",
		{yaml: "buckets: [{name: one, namespace: x}]"}:                        "buckets[0].namespace",
		{yaml: "buckets: [{name: one, provider: gcs}]"}:                       "s3, infrai",
		{yaml: "buckets: [{name: one, provider: infrai}]", need: NeedBuckets}: "REAPER_INFRAI_API_KEY",
		{flags: "--infrai.endpoint https://h/?key=hunter2"}:                   "infrai.endpoint",
		{yaml: "buckets: [{name: one, versions: all}]"}:                       "on_request",
		{yaml: "buckets: [{name: one, references: [SELECT]}]"}:                "$1",
		{yaml: "buckets: [{name: one, cdn: {provider: http}}]"}:               "cdn.base_url",
		{yaml: "log: {level: info}\nlog: {format: json}"}:                     "already defined",
		{yaml: "log: {level: info}\n---\nlog: {format: json}"}:                "second YAML document",
		{yaml: "log:\n\tlevel: info"}:                                         "line 2",
		{yaml: "log: &a {<<: *a}"}:                                            "contains itself",
		{yaml: strings.Repeat("#", maxFileBytes+1)}:                           "1 MiB",
		{flags: "--database.url postgres://u:hunter2%@h/db"}:                  "database.url",
		{flags: "--database.url postgres://u:1/hunter2@h/db"}:                 "percent-encoded",
		{flags: "--nats.url nats://u:hunter2@h:port"}:                         "nats.url",
		{flags: "--s3.endpoint https://u:hunter2@h"}:                          "s3.endpoint",
		{flags: "--s3.secret_key hunter2"}:                                    "needs s3.access_key",
		{yaml: "http: {token: 'hunter2 '}"}:                                   "http.token",
		{flags: "--nats.creds hunter2"}:                                       "readable file",
		{yaml: "nats: {password:hunter2}"}:                                    "a colon and a space",
		{yaml: "nats:\n  password: *hunter2"}:                                 "in quotes",
		{yaml: "nats:\n  password: !hunter2"}:                                 "in quotes",
		{yaml: "database: postgres://u:hunter2@h/db"}:                         "references_url, url",
	} {
		if _, _, err := in.load(t); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.200v: got %v, want %q and no password", in, err, want)
		}
	}
}

func TestRefusedSchedules(t *testing.T) {
	t.Parallel()
	for sweep, want := range map[string]string{
		"apply: true":               "needs sweep.every",
		"include: ['']":             "cannot be empty",
		"include: [a/, null]":       "sweep.include",
		"exclude: [/cache/]":        "empty segment",
		"exclude: [a/../b]":         `".." segment`,
		"exclude: ['cache/*']":      "no patterns",
		"every: 1ms":                "at least 1s",
		"every: 1d, max_share: 0":   "above 0",
		"every: 1d, max_share: 10":  "at most 1",
		"every: 1d, max_share: NaN": "above 0",
		"every: 1d, max_share: 10%": "not a number",
	} {
		if _, _, err := (input{yaml: "buckets: [{name: one, sweep: {" + sweep + "}}]"}).load(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", sweep, err, want)
		}
	}
}

func TestOnlyNearMissesAreWarnedOf(t *testing.T) {
	t.Parallel()
	_, warnings, err := input{env: "REAPER_PORT=tcp://svc:80 REAPER_SERVICE_HOST=svc REAPER_NATS_PORT=1 REAPER_BUCKET=media REAPER_GRACE=1d"}.load(t)
	if err != nil || len(warnings) != 2 || !strings.HasSuffix(warnings[0], "REAPER_BUCKETS?") || !strings.HasSuffix(warnings[1], "REAPER_RETENTION_GRACE?") {
		t.Errorf("got %q, %v", warnings, err)
	}
}

func TestSavedSettingsLoadUnchanged(t *testing.T) {
	t.Parallel()
	want := Default()
	want.NATS.Token, want.Retention.Grace = "*null: #", 1500*time.Millisecond
	want.Buckets = []Bucket{DefaultBucket("media"), {Name: "null", Provider: "infrai", Versions: "erase", References: []string{"SELECT\n$1"}}}
	want.Buckets[0].CDN = CDN{Provider: "http", BaseURL: "https://cdn.example.com/", Headers: []string{"A: b"}, Statuses: []int{200}}
	path := filepath.Join(t.TempDir(), "saved.yaml")
	if err := want.Save(path); err != nil {
		t.Fatal(err)
	}
	if got, _, err := (input{env: "REAPER_CONFIG=" + path}).load(t); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v\n got %+v\nwant %+v", err, got, want)
	}
}

func TestTheManualListsEverySetting(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range Settings() {
		row := "| `" + s.Key + "` | `" + s.Variable() + "` | "
		if s.Default != "" {
			row += "`" + s.Default + "`"
		}
		if !strings.Contains(string(manual), row) {
			t.Errorf("docs/configuration.md lacks the row %s", row)
		}
	}
}
