package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
)

func TestRebuiltLeftoverKeepsItsHoldAndADeletionItsDeadline(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.Grace = 30 * time.Hour
	first := w.start()
	w.bucket.Put("t1/blob")
	w.publish("file.created", `"file_id":"b","key":"t1/blob"`)
	w.publish("file.deleted", `"file_id":"a","key":"t1/blob","grace":"0s"`)
	w.publish("file.deleted", `"file_id":"c","key":"t1/c"`)
	w.receipt(events.ReceiptFilePurged, "a")
	w.receipt(events.ReceiptFileSoftDeleted, "c")
	w.publish("hold.placed", `"hold_id":"h","file_id":"a"`)
	w.applied()
	first.stop()

	w.db.MustExec(`DROP SCHEMA reaper CASCADE`)
	w.cfg.Retention.Grace = time.Hour
	o := w.operator()
	_, err := o.Replay(t.Context(), consumer.ReplayOptions{FromSeq: 1})
	w.must(err)
	_, err = o.Resume(t.Context(), "", false)
	w.must(err)
	w.want("30", `SELECT round(extract(epoch FROM purge_after - deleted_at) / 3600) FROM reaper.file_status WHERE file_id = 'c'`)
	w.start()
	w.awaitWait("a", "hold")
}

func TestResumeNeedsForceWhenAStreamCannotBeReplayed(t *testing.T) {
	w := newWorld(t)
	_, err := w.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "HOLDS", Subjects: []string{"hold.*"}, Retention: jetstream.WorkQueuePolicy})
	w.must(err)
	first := w.start()
	w.publish("hold.placed", `"hold_id":"h"`)
	w.applied()
	first.stop()
	w.db.MustExec(pastFence + `TRUNCATE reaper.journal, reaper.holds; UPDATE reaper.marks SET sequence = 0`)
	if _, err := w.operator().Resume(t.Context(), "", false); !errors.Is(err, consumer.ErrUnapplied) {
		t.Fatalf("resume: %v", err)
	}
	_, err = w.operator().Resume(t.Context(), "", true)
	w.must(err)
}

func TestReplayReportsARecreatedStream(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	since := moment()
	w.wantPurging("first")
	p.stop()
	w.publish("hold.placed", `"hold_id":"lost"`)
	w.must(w.js.DeleteStream(t.Context(), "REAPER_EVENTS"))
	if r := w.replay(consumer.ReplayOptions{Since: since}); len(r.Incomplete) == 0 {
		t.Errorf("the range reaches back before the stream was recreated, yet the replay gave %+v", r)
	}
}
