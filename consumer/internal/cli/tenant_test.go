package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
)

func TestTenantMayBeLeftOutOnlyWhereNoNamespaceHasOne(t *testing.T) {
	t.Parallel()
	sh := shell{"REAPER_DATABASE_URL=" + stacktest.Database(t), "REAPER_NATS_URL=" + stacktest.NATS(t).URL(),
		"REAPER_S3_ENDPOINT=http://127.0.0.1:1"}
	sh.run(t, "", "migrate").expect(t, 0)
	with := func(buckets string) string {
		path := filepath.Join(t.TempDir(), "reaper.yaml")
		must(t, os.WriteFile(path, []byte("buckets: "+buckets), 0o600))
		return " --config " + path
	}
	for command, want := range map[string]string{
		"hold place h": "for tenant default", "hold release h": "for tenant default",
		"approve --file f": "Nothing waits",
	} {
		sh.run(t, "", command).expect(t, exitUsage, "give --tenant")
		sh.run(t, "", command+with(`[{name: one, namespace: ""}, {name: two}]`)).expect(t, exitUsage, "bucket two")
		sh.run(t, "", command+with(`[{name: one, namespace: ""}]`)).expect(t, 0, want)
	}
}
