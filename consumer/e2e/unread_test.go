package e2e

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/events"
)

// freezeOutbox takes the lock of the process that publishes the outbox.
func (w *world) freezeOutbox() (thaw func()) {
	frozen := w.db.MustBegin()
	w.t.Cleanup(func() { _ = frozen.Rollback() })
	frozen.MustExec(`SELECT pg_advisory_xact_lock(x'52454150'::int, 4)`)
	return func() { w.must(frozen.Rollback()) }
}

// unreadPlace is where a deletion can be on its way to Reaper's record.
type unreadPlace struct {
	name string
	// leave stores a deletion there while no service runs. It stays unread until release.
	leave func(w *world, subject, fields string) (release func())
	// detail is what a cleanup that waits for it says, and field is the part of the position that covers it.
	detail, field string
}

var unreadPlaces = []unreadPlace{
	{"outbox", leaveInOutbox, "earlier events are still in the outbox", "outbox"},
	{"stream", leaveInStream, "earlier events on stream REAPER_EVENTS are not yet applied", "streams"},
}

func leaveInOutbox(w *world, subject, fields string) (release func()) {
	thaw := w.freezeOutbox()
	w.db.MustExec(`SELECT reaper.enqueue($1, $2::jsonb)`, subject, string(body("%s", fields)))
	return thaw
}

func leaveInStream(w *world, subject, fields string) (release func()) {
	w.publish(subject, "%s", fields)
	deletions, err := w.js.Consumer(w.t.Context(), "REAPER_EVENTS", "reaper-delete")
	w.must(err)
	held, err := deletions.Next(jetstream.FetchMaxWait(time.Minute))
	w.must(err)
	return func() { w.must(held.Nak()) }
}

// awaitPosition waits until the one open cleanup has stored a position, and waits for it.
func (w *world) awaitPosition(place unreadPlace) {
	w.t.Helper()
	w.awaitRows("intake_behind "+place.detail+" true",
		`SELECT reason, detail, progress->'awaited'->'position'->$1::text IS NOT NULL FROM reaper.cleanups`,
		place.field)
}

// inEachUnreadPlace gives test a world that is set up, with no service running.
func inEachUnreadPlace(t *testing.T, test func(*world, unreadPlace)) {
	t.Parallel()
	for _, place := range unreadPlaces {
		t.Run(place.name, func(t *testing.T) {
			w := newWorld(t)
			w.start().stop()
			test(w, place)
		})
	}
}

func TestUnreadDeletionProtectsASharedKeyForItsOwnGrace(t *testing.T) {
	inEachUnreadPlace(t, func(w *world, place unreadPlace) {
		// The query would have protected the key, but b's row went with the enqueueing of its deletion.
		w.withReferences(usesQuery)
		w.bucket.Put("t1/shared")
		release := place.leave(w, "file.deleted", `"file_id":"b","key":"t1/shared","grace":"7d"`)
		w.publish("file.deleted", `"file_id":"a","key":"t1/shared"`)
		w.start()
		w.awaitPosition(place)
		w.wantKeys("t1/shared")

		release()
		w.wantKept(w.receipt(events.ReceiptFilePurged, "a"), "t1/shared referenced")
		w.publish("file.restored", `"file_id":"b"`)
		w.awaitStatus("b", "active")
		w.wantKeys("t1/shared")
	})
}

func TestUnreadDeletionProtectsAKeyListedUnderAPrefix(t *testing.T) {
	inEachUnreadPlace(t, func(w *world, place unreadPlace) {
		w.bucket.Put("t1/a", "t1/hls/a/own.ts", "t1/hls/a/shared.ts")
		release := place.leave(w, "file.deleted", `"file_id":"b","key":"t1/hls/a/shared.ts","grace":"7d"`)
		w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"prefix":"t1/hls/a"}]`)
		w.start()
		w.awaitPosition(place)
		w.wantKeys("t1/a", "t1/hls/a/own.ts", "t1/hls/a/shared.ts")

		release()
		w.wantKept(w.receipt(events.ReceiptFilePurged, "a"), "t1/hls/a/shared.ts referenced")
		w.wantKeys("t1/hls/a/shared.ts")
	})
}

func TestUnreadSupersedingOfTheSameKeyGetsItsOwnGrace(t *testing.T) {
	inEachUnreadPlace(t, func(w *world, place unreadPlace) {
		w.bucket.Put("t1/avatar")
		first := stamp(0)
		tick()
		release := place.leave(w, "object.superseded", `"key":"t1/avatar","grace":"7d"`)
		w.publish("object.superseded", `"key":"t1/avatar","time":%s`, first)
		w.start()
		w.awaitPosition(place)

		release()
		w.wantKept(w.receipt(events.ReceiptObjectPurged, ""), "t1/avatar referenced")
		w.awaitRows("grace", `SELECT reason FROM reaper.cleanups WHERE deadline > now() + interval '6d'`)
		w.wantKeys("t1/avatar")
	})
}

func TestUnreadDeletionOfAnotherKeyOnlyDelaysAPurge(t *testing.T) {
	inEachUnreadPlace(t, func(w *world, place unreadPlace) {
		w.bucket.Put("t1/a", "t1/b")
		release := place.leave(w, "file.deleted", `"file_id":"b","key":"t1/b","grace":"7d"`)
		w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
		first := w.start()
		w.awaitPosition(place)
		first.stop()

		release()
		w.start()
		w.wantKept(w.receipt(events.ReceiptFilePurged, "a"))
		w.wantKeys("t1/b")
	})
}

func TestRegistrationThatCommitsDuringAClaimProtectsAfterItsPinHasEnded(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/shared")
	thaw := w.freezeOutbox()
	attach := w.db.MustBegin()
	defer func() { _ = attach.Rollback() }()
	attach.MustExec(pinOf, w.bucket.Name, "t1/shared", "1ms")
	attach.MustExec(`SELECT reaper.enqueue('file.created', '{"tenant_id":"t1","file_id":"b","key":"t1/shared"}')`)
	// The claim has checked intake, and then stands still until that transaction commits.
	attach.MustExec(`SELECT pg_advisory_xact_lock(1, 1)`)
	w.duringClaim("a", `PERFORM pg_advisory_xact_lock(1, 1)`)

	w.publish("file.deleted", `"file_id":"a","key":"t1/shared"`)
	w.awaitBlocked("advisory")
	w.must(attach.Commit())
	w.awaitWait("a", "intake_behind")
	thaw()
	w.wantKept(w.receipt(events.ReceiptFilePurged, "a"), "t1/shared referenced")
	w.wantKeys("t1/shared")
}

func TestSteadyFloodOfDeletionsDoesNotStarveAPurge(t *testing.T) {
	w := newWorld(t)
	w.start().stop()
	w.bucket.Put("t1/a", "t1/hls/a/0.ts")
	// Each deletion that leaves the outbox enqueues the next, up to 500, so the outbox is never
	// empty. Several arrive in the time that intake takes to apply a batch, so neither is the stream.
	w.db.MustExec(`CREATE SEQUENCE flood;
		CREATE FUNCTION flood() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('flood') <= 500 THEN
				PERFORM pg_sleep(0.1), reaper.enqueue('file.deleted', jsonb_build_object(
					'tenant_id', 't2', 'file_id', currval('flood'), 'key', 't2/' || currval('flood'), 'grace', '7d'));
			END IF;
			RETURN NULL;
		END $$;
		CREATE TRIGGER flood AFTER DELETE ON reaper.outbox FOR EACH ROW EXECUTE FUNCTION flood();
		CREATE FUNCTION lag() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.5); RETURN NULL; END $$;
		CREATE TRIGGER lag AFTER INSERT ON reaper.items EXECUTE FUNCTION lag()`)
	w.enqueueSQL("file.deleted", `'{"tenant_id":"t2","file_id":"first","key":"t2/first","grace":"7d"}'`)
	w.start()
	w.awaitStatus("3", "soft_deleted")

	w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"prefix":"t1/hls/a"}]`)
	w.awaitStatus("a", "purged")
	w.wantKeys()
	w.want("1", `SELECT count(*) FROM reaper.outbox`)
	if w.unacked() == 0 {
		t.Fatal("intake caught up with the flood, so the test shows nothing")
	}
}
