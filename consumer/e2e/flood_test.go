package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/store"
)

func TestAPositionCoversDeletionsAndNothingLater(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	_, err := consumer.Migrate(ctx, w.cfg)
	w.must(err)
	db, err := store.Open(w.cfg.Database.URL, 4)
	w.must(err)
	defer db.Close()
	streams := stream.New(w.js, db, w.cfg, w.log())
	w.must(streams.SetUp(ctx, time.Minute))
	var position store.Position
	wantBehind := func(want string, patience time.Duration) {
		t.Helper()
		to, behind, err := streams.Reach(ctx, position, patience)
		w.must(err)
		if behind != want {
			t.Fatalf("at %+v intake is behind by %q, want %q", to, behind, want)
		}
		position = to
	}
	const unapplied = "earlier events on stream REAPER_EVENTS are not yet applied"

	w.enqueueSQL("file.deleted", `'{}'`)
	wantBehind("earlier events are still in the outbox", 0)
	takenAt := position.At

	// The test plays the service, while more deletions keep coming.
	w.enqueueSQL("file.deleted", `'{}'`)
	w.publish("file.deleted", `"file_id":"first"`)
	w.db.MustExec(`DELETE FROM reaper.outbox WHERE id = 1`)
	wantBehind(unapplied, 0)
	w.publish("file.deleted", `"file_id":"later"`)
	wantBehind(unapplied, 0)
	deletions, err := w.js.Consumer(ctx, "REAPER_EVENTS", "reaper-delete")
	w.must(err)
	first, err := deletions.Next()
	w.must(err)
	wantBehind(unapplied, 0)
	w.must(first.DoubleAck(ctx))
	wantBehind("", 10*time.Second)
	if !position.At.Equal(takenAt) || position.Streams["REAPER_EVENTS"] != 1 {
		t.Fatalf("the position moved to %+v", position)
	}

	for _, noted := range []map[string]uint64{{"REAPER_EVENTS": 99}, {"OTHER": 1}} {
		position.Streams = noted
		wantBehind(unapplied, 0)
		if got := position.Streams["REAPER_EVENTS"]; got != 2 {
			t.Errorf("from %v the position is at sequence %d, want the stream's last", noted, got)
		}
	}

	// What left the stream unread looks applied, but opens a gap.
	own, err := w.js.Stream(ctx, "REAPER_EVENTS")
	w.must(err)
	w.must(own.Purge(ctx))
	w.want("0", `SELECT count(*) FROM reaper.gaps`)
	wantBehind("", 10*time.Second)
	w.want("1", `SELECT count(*) FROM reaper.gaps`)

	w.must(w.js.DeleteStream(ctx, "REAPER_EVENTS"))
	if _, behind, err := streams.Reach(ctx, position, 0); err != nil || !strings.Contains(behind, "stream not found") {
		t.Errorf("without the stream: behind by %q, error %v", behind, err)
	}
}

func TestAFailedBatchLeavesItsWorkerToOthers(t *testing.T) {
	w := newWorld(t)
	w.cfg.Purge.Concurrency = 1
	w.bucket.Put("t1/stuck", "t2/free")
	tick()
	w.start()
	// This is no refusal of the data, so the whole batch fails. A sequence counts across rollbacks.
	w.db.MustExec(`CREATE SEQUENCE failures;
		CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN PERFORM nextval('failures'); RAISE disk_full; END $$;
		CREATE TRIGGER fail BEFORE UPDATE ON reaper.cleanups FOR EACH ROW
			WHEN (NEW.tenant_id = 't1' AND NEW.tombstones IS NOT NULL) EXECUTE FUNCTION fail()`)
	w.publish("file.deleted", `"file_id":"stuck","key":"t1/stuck"`)
	w.awaitRows("true", `SELECT is_called FROM failures`)
	w.publish("file.deleted", `"tenant_id":"t2","file_id":"free","key":"t2/free"`)
	w.await("the failed message is acked", func() bool {
		work, err := w.js.Consumer(t.Context(), "REAPER_WORK", "reaper-purge")
		return err == nil && work.CachedInfo().AckFloor.Stream > 0
	})
	w.db.MustExec(`DROP TRIGGER fail ON reaper.cleanups`)
	w.awaitStatus("free", "purged")
	w.awaitStatus("stuck", "purged")
}
