package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestPublishDryRunNeedsNoServer(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "reaper.yaml")
	must(t, os.WriteFile(path, []byte(`
buckets: [{name: media}]
sources:
  - subject: prod.*.removed
    event: file.deleted
    jq: '.[] | {tenant_id: $headers.Tenant, file_id: .id, key: .path}'
  - {subject: file.deleted, event: project.deleted, jq: '{tenant_id: "t1", project_id: .folder}'}
`), 0o600))
	// A connection to this address would fail, as no port has the number 0.
	sh := shell{"REAPER_CONFIG=" + path, "REAPER_NATS_URL=nats://127.0.0.1:0"}
	const removed = "prod.files.removed --header Tenant:t1"
	for _, c := range []struct {
		arguments, input string
		code             int
		want             []string
	}{
		{"file.deleted", `{"tenant_id":"t1","file_id":7,"key":"t1/a","derivatives":[{"prefix":"t1/hls/7"}]}`, 0,
			[]string{"media/t1/a\n", "everything under media/t1/hls/7/", "what is registered for the file"}},
		{"tenant.deleted", `{"tenant_id":"t1"}`, 0, []string{"everything under media/t1/", "every file of the tenant"}},
		{"file.created", first, 0, []string{"nothing\n"}},
		{"share.created", `{"tenant_id":"t1","file_id":7,"share_id":1}`, 0, []string{"nothing\n"}},
		{"file.deleted", first + "\n" + `{"tenant_id":"t1","file_id":7,"key":"t2/a"}`, exitUsage,
			[]string{"line 2: key"}},
		{removed, `[{"id":1,"path":"t1/a"},{"id":2,"path":"t1/b"}]` + "\n[]", 0,
			[]string{"media/t1/a", "media/t1/b", "Checked 2 events. 1 message yielded none, the first on line 2"}},
		{removed, `[{"id":1,"path":"t2/a"}]`, exitUsage, []string{"line 1: key"}},
		{removed, "[]\n7", exitUsage, []string{"line 2: the program of sources[0]"}},
		{"file.deleted --source", `{"folder":"p"}`, 0, []string{"every file of the project"}},
		{"prod.files.made", "{}", exitUsage, []string{"no source reads"}},
	} {
		sh.run(t, c.input, "publish --dry-run "+c.arguments).expect(t, c.code, c.want...)
	}
	sh.run(t, "[]", "publish "+removed).expect(t, exitUsage, "--dry-run")

	failed := `{"tenant_id":"t1","file_id":7,"attempt_id":"x","source_key":"t1/in","outputs":[{"key":"t1/out"}]}`
	o := sh.run(t, failed, "publish --dry-run transcode.failed").expect(t, 0, "t1/out")
	if strings.Contains(o.stdout, "t1/in") {
		t.Errorf("the source of a transcode would be deleted: %s", o.stdout)
	}
	result := parse[dryRunResult](t, sh.run(t, first, "publish --dry-run file.deleted --json").expect(t, 0).stdout)
	if grace := time.Until(result.Events[0].Deadline).Round(time.Hour); grace != 7*24*time.Hour {
		t.Errorf("the deadline is in %s", grace)
	}
}
