package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/handlers"
)

func TestSweepUsage(t *testing.T) {
	t.Parallel()
	sh := shell{"REAPER_DATABASE_URL=" + stacktest.Database(t), "REAPER_BUCKETS=one,two", "REAPER_S3_ENDPOINT=" + stacktest.Bucket(t).Endpoint}
	for flags, want := range map[string]string{
		"--older-than=0": "older-than", "--older-than=0s": "zero", "--older-than=-5h": "negative", "--older-than=abc": "not a duration",
		"--older-than=": "older-than", "--older-than=71h": "can only raise", "--grace=": "grace", "--prefix=": "empty", "--prefix=/": "empty",
		"--bucket=": "empty", "--bucket=three": "one, two", "": "one, two", "--bucket=one --dry-run --apply": "give one",
	} {
		sh.run(t, "", "sweep orphans "+flags).expect(t, exitUsage, want)
		sh.run(t, "", "sweep uploads "+flags).expect(t, exitUsage, want)
	}
	for _, share := range []string{"0", "-1", "1.01", "NaN", "Inf", "10%", ""} {
		sh.run(t, "", "sweep orphans --bucket one --max-share="+share).expect(t, exitUsage, "above 0 and up to 1")
	}
}

func TestSweep(t *testing.T) {
	t.Parallel()
	type listed struct {
		handlers.SweepResult
		List []handlers.Finding
	}
	sh, bucket, _ := services(t)
	sh = append(sh, "REAPER_RETENTION_ALLOW_SHORT=true", "REAPER_RETENTION_ORPHAN_AGE=1ms")
	bucket.Put("t1/live", "t1/\u202eorphan", "t10/orphan", "top")
	bucket.StartMultipart("t1/upload", 1)
	sh.run(t, "", "sweep orphans").expect(t, exitFailed, "reaper migrate")
	sh.run(t, "", "migrate").expect(t, 0)
	sh.run(t, "", "sweep orphans --max-share 1").expect(t, exitRefused, "Seemingly unused", "3 candidates", "no references query")

	path := filepath.Join(t.TempDir(), "reaper.yaml")
	must(t, os.WriteFile(path, []byte("buckets:\n- name: "+bucket.Name+"\n  references: [\"SELECT 't1/live' WHERE 't1/live' = ANY($1)\"]"), 0o600))
	sh = append(sh, "REAPER_CONFIG="+path)
	r := parse[listed](t, sh.run(t, "", "sweep orphans --apply --json --list").expect(t, exitRefused, "2 of 4 objects").stdout)
	if r.Candidates != 2 || r.Bytes != 22 || r.Recorded != 0 || r.Refused == "" || len(r.List) != 3 {
		t.Errorf("got %+v", r)
	}
	if o := sh.run(t, "", "sweep orphans --max-share 0.5 --prefix t1 --list").expect(t, 0, `t1/\u202eorphan`, "Listed 2 objects", "dry run"); o.stderr != "" {
		t.Errorf("progress went to a pipe: %q", o.stderr)
	}
	plan := sh.run(t, "", "sweep orphans --max-share 0.5").expect(t, 0).stdout
	if !strings.HasPrefix(plan, "Unused in "+bucket.Name+"/: 2 of 4 objects (50.0%), 22 B of 32 B (68.8%).\n\nFOLDER") {
		t.Errorf("the plan does not lead with the answer:\n%s", plan)
	}
	t.Log(plan)
	sh.run(t, "", "sweep orphans --older-than 1h").expect(t, 0, "2 of 4 objects", "too young to be candidates: 2 (22 B)", "0 candidates")
	sh.run(t, "", "sweep orphans --older-than 1h --prefix t1 --json").expect(t, 0,
		`"folders":[{"folder":"t1/","objects":1,"bytes":12,"too_young":{"objects":1,"bytes":12}}]`)
	sh.run(t, "", "sweep orphans --max-share 0.5 --apply").expect(t, 0, "Created 2 cleanups, with a grace of 7d")
	sh.run(t, "", "sweep orphans").expect(t, 0, "0 of 4 objects",
		"Left to open cleanups, which keep any that is in use: 2 (22 B)")
	sh.run(t, "", "sweep orphans --prefix t1 --json --list").expect(t, 0, `{"list":[],"bucket"`, `"candidates":0,"bytes":0`)

	stacktest.Eventually(t, "the upload is old", func() bool {
		return parse[listed](t, sh.run(t, "", "sweep uploads --json").expect(t, 0).stdout).Candidates == 1
	})
	sh.run(t, "", "sweep uploads --apply --grace 1h").expect(t, 0, "t1/upload", "Created 1 cleanup, with a grace of 1h")

	sh = append(sh, "REAPER_S3_SECRET_KEY=wrong")
	if o := sh.run(t, "", "sweep orphans --json").expect(t, exitFailed, "the sweep failed"); o.stdout != "" {
		t.Errorf("a failed listing printed a plan: %s", o.stdout)
	}
}
