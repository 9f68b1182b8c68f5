package config

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// FuzzLoad reads any file as the configuration. An error never shows the secret that
// the environment gave, and what is accepted means the same once it is saved and read again.
func FuzzLoad(f *testing.F) {
	f.Add("buckets: [{name: media}]\nretention: {grace: 1d12h}\npurge: {enabled: off}\nnats: {max_bytes: 1.5GiB}\n")
	f.Add("sources:\n- {subject: prod.>, event: file.deleted, jq: '{file_id: .id}'}\nlog: &l {level: warn}\n")
	f.Add(`buckets:
  - name: media
    namespace: ""
    references: ["SELECT key FROM files WHERE key = ANY($1)"]
    s3: {endpoint: "http://127.0.0.1:9000", access_key_env: KEY, secret_key_env: SECRET}
    tables: [{name: a.b, key: "'x/' || file", prefixes: ["id || '/'"], grace: 30d}]
    sweep: {every: 1d, max_share: 0.5, include: [x/], exclude: [x/default.png]}
`)
	const secret = "s3cr3t-of-the-environment"
	path := filepath.Join(f.TempDir(), "reaper.yaml")
	read := func(t *testing.T, text []byte) (saved []byte, err error) {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		flags := pflag.NewFlagSet("fuzz", pflag.ContinueOnError)
		AddFlags(flags)
		cfg, _, err := Load(flags, []string{"REAPER_CONFIG=" + path, "REAPER_HTTP_TOKEN=" + secret, "SECRET=" + secret}, 0)
		if err != nil {
			return nil, err
		}
		if err := cfg.Save(path); err != nil {
			t.Fatal(err)
		}
		return os.ReadFile(path)
	}
	f.Fuzz(func(t *testing.T, text string) {
		saved, err := read(t, []byte(text))
		if err != nil {
			if strings.Contains(err.Error(), secret) && !strings.Contains(text, secret) {
				t.Fatalf("the error shows the secret: %v", err)
			}
			return
		}
		if again, err := read(t, saved); err != nil || !bytes.Equal(saved, again) {
			t.Fatalf("saved as\n%s\nit reads as\n%s\n%v", saved, again, err)
		}
	})
}
