package e2e

import (
	"testing"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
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

func TestPruningSparesAnItemWhoseLastEventIsRecent(t *testing.T) {
	w := newWorld(t)
	w.start()
	for _, id := range []string{"quiet", "touched"} {
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%[1]s"`, id)
		w.awaitStatus(id, "purged")
	}
	db, err := store.Open(w.cfg.Database.URL, 1)
	w.must(err)
	defer db.Close()
	now := func() time.Time {
		at, err := db.Now(t.Context())
		w.must(err)
		return at
	}
	beforeRestore := now()
	w.publish("file.restored", `"file_id":"touched"`)
	w.receipt(events.ReceiptFileRestoreRefused, "touched")

	for before, want := range map[time.Time]int{beforeRestore: 1, now(): 2} {
		w.must(db.InTx(t.Context(), store.Items, func(tx *store.Tx) error {
			refs, err := tx.LockFinishedRefs(t.Context(), before, 10)
			if len(refs) != want || refs[0].Name != "quiet" {
				t.Errorf("finished before %s: %v, want %d that begin with quiet", before, refs, want)
			}
			return err
		}))
	}
}
