package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/handlers"
)

func TestSweepShowsWhatAHoldWouldStop(t *testing.T) {
	t.Parallel()
	sh, bucket, _ := services(t)
	path := filepath.Join(t.TempDir(), "reaper.yaml")
	settings := "buckets:\n- name: " + bucket.Name + "\n  references: [\"SELECT 't1/live' WHERE 't1/live' = ANY($1)\"]"
	must(t, os.WriteFile(path, []byte(settings), 0o600))
	sh = append(sh, "REAPER_CONFIG="+path, "REAPER_RETENTION_ALLOW_SHORT=true", "REAPER_RETENTION_ORPHAN_AGE=1ms")
	bucket.Put("t1/live", "t1/free", "t2/held")
	bucket.StartMultipart("t1/free", 1)
	bucket.StartMultipart("t2/held", 1)
	service := sh.start(t, "run")
	sh.awaitReady(t, service)
	sh.run(t, "", "hold place h --tenant t2").expect(t, 0)
	awaitValue(t, sh.database(t), "1", `SELECT count(*) FROM reaper.holds`)

	for _, command := range []string{"sweep orphans --max-share 1", "sweep uploads"} {
		stacktest.Eventually(t, "both candidates are old", func() bool {
			return parse[handlers.SweepResult](t, sh.run(t, "", command+" --json").expect(t, 0).stdout).Candidates == 2
		})
		sh.run(t, "", command+" --json").expect(t, 0, `"waits_for":"hold"`, `"would_wait":{"hold":1}`)
		sh.run(t, "", command).expect(t, 0, "(waits for hold)", "1 candidate would wait after the grace period, as hold.")
	}
	service.stop(t)
}
