package e2e

import (
	"testing"
	"time"
)

func TestPruningForgetsOnlyWhatIsFinished(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.playHistory()
	p.stop()

	w.cfg.Retention.History = time.Millisecond
	w.start()
	w.awaitRows("", statusOf, "gone")
	w.awaitRows("0", `SELECT count(*) FROM reaper.audit WHERE action = 'file.purged'`)
	const files = `SELECT file_id, status FROM reaper.file_status ORDER BY 1`
	const remaining = "active active; held soft_deleted; member soft_deleted; restored active; trashed soft_deleted"
	check := func() {
		t.Helper()
		w.want(remaining, files)
		w.want("active", liveShares)
		w.want("h", `SELECT hold_id FROM reaper.holds`)
		w.want("50 7 30", usageOf)
	}
	check()

	// The stream still has the pruned file's events, and its key is in use again.
	w.bucket.Put("t1/gone")
	w.replay(everything)
	check()
	w.awaitWait("held", "hold")
	w.wantKeys("t1/active", "t1/gone", "t1/held", "t1/member", "t1/restored", "t1/trashed")
}
