package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
)

const pinOf = `SELECT reaper.pin($1, $2, $3::interval)`

func (w *world) withReferences(query string) {
	w.db.MustExec(`CREATE TABLE uses (key text NOT NULL)`)
	w.cfg.Buckets[0].References = []string{query}
}

const usesQuery = `SELECT key FROM uses WHERE key = ANY($1)`

func TestEnqueuePublishesWithItsTransaction(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/rolled-back", "t1/committed", "t1/restored")
	enqueue := `SELECT reaper.enqueue($1, jsonb_build_object('tenant_id', 't1', 'file_id', $2::text, 'key', 't1/' || $2))`
	tx := w.db.MustBegin()
	tx.MustExec(enqueue, "file.deleted", "rolled-back")
	w.must(tx.Rollback())
	tx = w.db.MustBegin()
	tx.MustExec(enqueue, "file.deleted", "restored")
	tx.MustExec(`SELECT reaper.enqueue('file.deleted', jsonb_build_object('file_id', 'huge', 'pad', repeat('x', 2000000)))`)
	tx.MustExec(`SELECT reaper.enqueue('share.created', jsonb_build_object('tenant_id', 't1', 'file_id', 'x', 'share_id', n)) FROM generate_series(1, 2500) n`)
	tx.MustExec(enqueue, "file.restored", "restored")
	tx.MustExec(enqueue, "file.deleted", "committed")
	w.must(tx.Commit())
	w.awaitStatus("committed", "purged")
	w.idle()
	w.wantKeys("t1/rolled-back", "t1/restored")
	w.want("reaper.outbox huge", `SELECT stream, file_id FROM reaper.dead_letters`)
	for _, subject := range events.Subjects() {
		w.db.MustExec(`SELECT reaper.enqueue($1, '{}')`, subject)
	}
	if _, err := w.db.Exec(`SELECT reaper.enqueue('file.delete', '{}')`); err == nil || !strings.Contains(err.Error(), "not an event") {
		t.Fatalf("a misspelt subject: %v", err)
	}
}

func TestRestoreInTheOutboxStopsAClaim(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/a")
	// The lock that lets one process at a time publish the outbox: as if that process were frozen.
	frozen := w.db.MustBegin()
	frozen.MustExec(`SELECT pg_advisory_xact_lock(x'52454150'::int, 4)`)
	deleted := stamp(-time.Second)
	w.db.MustExec(`SELECT reaper.enqueue('file.restored', '{"tenant_id":"t1","file_id":"a"}')`)
	w.publish("file.deleted", `"file_id":"a","key":"t1/a","time":%s`, deleted)
	w.awaitWait("a", "intake_behind")
	w.must(frozen.Rollback())
	w.awaitStatus("a", "active")
}

func TestReferencesQueryKeepsKeysAndFolders(t *testing.T) {
	w := newWorld(t)
	w.withReferences(usesQuery)
	w.start()
	w.bucket.Put("t1/it's,\"a\"", "t1/b", "t1/hls/b/sd/0.ts", "t1/hls/b/hd/0.ts")
	w.db.MustExec(`INSERT INTO uses VALUES ('t1/it''s,"a"'), ('t1/hls/b/hd')`)
	w.publish("file.deleted", `"file_id":"a","key":"t1/it's,\"a\""`)
	w.publish("file.deleted", `"file_id":"b","key":"t1/b","derivatives":[{"prefix":"t1/hls/b"}]`)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "a"), `t1/it's,"a" referenced`)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "b"), "t1/hls/b/hd/0.ts referenced")
	w.wantKeys(`t1/it's,"a"`, "t1/hls/b/hd/0.ts")

	// The keys were in use when this snapshot was taken, long after their first deadline.
	w.publish("snapshot.taken", `"snapshot_id":"s"`)
	w.applied()
	w.db.MustExec(`DELETE FROM uses`)
	w.awaitRows("a snapshot; b snapshot", waiting)
	w.publish("snapshot.expired", `"snapshot_id":"s"`)
	w.idle()
	w.wantKeys()
}

func TestFailingQueryKeepsTheBytesAndClaimsNothing(t *testing.T) {
	for cause, query := range map[string]string{
		"does not exist":    `SELECT key FROM missing WHERE key = ANY($1)`,
		"statement timeout": `SELECT unnest($1::text[]) FROM pg_sleep(30)`,
		"read-only":         `DELETE FROM uses WHERE key = ANY($1) RETURNING key`,
		"not one of the":    `SELECT 'https://cdn/' || unnest($1::text[])`,
	} {
		t.Run(cause, func(t *testing.T) {
			w := newWorld(t)
			w.withReferences(query)
			w.cfg.Database.ReferencesTimeout = time.Second
			w.start()
			w.bucket.Put("t1/a")
			w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
			w.awaitRows("referenced true", `SELECT reason, strpos(detail, $1) > 0 FROM reaper.cleanups`, cause)
			w.want("soft_deleted", statusOf, "a")
			w.wantKeys("t1/a")
		})
	}
}

func TestPinKeepsForItsTimeAndWhileItsTransactionIsOpen(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/pinned", "t1/opén")
	w.want("true", pinOf, w.bucket.Name, "t1/pinned", "5s")
	tx := w.db.MustBegin()
	tx.MustExec(pinOf, w.bucket.Name, "t1/opén", "1ms")
	w.publish("file.deleted", `"file_id":"a","key":"t1/pinned"`)
	w.publish("file.deleted", `"file_id":"b","key":"t1/opén"`)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "a"), "t1/pinned referenced")
	w.wantKept(w.receipt(events.ReceiptFilePurged, "b"), "t1/opén referenced")
	w.must(tx.Commit())
	w.idle()
	w.wantKeys()

	tx = w.db.MustBegin()
	defer func() { _ = tx.Rollback() }()
	tx.MustExec(`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`)
	if _, err := tx.Exec(pinOf, "b", "k", "1s"); err == nil || !strings.Contains(err.Error(), "READ COMMITTED") {
		t.Fatalf("a pin on an old snapshot: %v", err)
	}
}

func TestPinIsRefusedDuringAPurgeAndAfterAnUnansweredDelete(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/x/a", "t1/hls/a/0.ts", "t1/b")
	w.inject(refuse(isDelete))
	w.publish("file.deleted", `"file_id":"a","key":"t1/x/a","derivatives":[{"prefix":"t1/hls/a"}]`)
	w.awaitWait("a", "storage_error")
	for key, want := range map[string]string{"t1/x/a": "false", "t1/hls/a/new.ts": "false", "t1/x/": "false", "t1/hls/ab": "true"} {
		w.want(want, pinOf, w.bucket.Name, key, "1ms")
	}
	w.inject(nil)
	w.idle()
	w.want("true", pinOf, w.bucket.Name, "t1/x/a", "1ms")

	var once sync.Once
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isDelete(r) {
			once.Do(func() { _, _ = io.Copy(io.Discard, r.Body); panic(http.ErrAbortHandler) })
		}
		next.ServeHTTP(rw, r)
	})
	w.publish("file.deleted", `"file_id":"b","key":"t1/b"`)
	w.awaitStatus("b", "purged")
	w.want("false", pinOf, w.bucket.Name, "t1/b", "1s")
}

// Each attacher does as the integration guide says: pin, check that the object
// exists, add the reference. Half of them hold one transaction over all three.
func TestPinsRacingPurgesNeverLoseAnObject(t *testing.T) {
	w := newWorld(t)
	w.withReferences(usesQuery)
	w.cfg.Buckets[0].UniqueKeys = true
	w.start()
	w.start()
	keys := numbered("t1/%d", 300)
	w.bucket.Put(keys...)
	random := rand.New(rand.NewPCG(3, 4))
	slots := make(chan struct{}, 16)
	var attachers sync.WaitGroup
	for i, key := range keys {
		slots <- struct{}{}
		// Two last references, which go at once.
		w.publish("file.deleted", `"file_id":"a%d","key":%q`, i, key)
		w.publish("file.deleted", `"file_id":"b%d","key":%q`, i, key)
		offset := time.Duration(random.IntN(150)) * time.Millisecond
		attachers.Go(func() {
			defer func() { <-slots }()
			<-time.After(offset) // spreads the pins over the purge
			tx := w.db.MustBegin()
			defer func() { _ = tx.Rollback() }()
			var pinned bool
			var err error
			if i%2 == 0 {
				err = tx.Get(&pinned, pinOf, w.bucket.Name, key, "1ms")
			} else {
				err = w.db.Get(&pinned, pinOf, w.bucket.Name, key, "5s")
			}
			if err == nil && pinned && w.bucket.Has(key) {
				tx.MustExec(`INSERT INTO uses VALUES ($1)`, key)
				err = tx.Commit()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	attachers.Wait()
	w.awaitRows("600", `SELECT count(*) FROM reaper.file_status WHERE status = 'purged'`)
	used := w.rows(`SELECT key FROM uses ORDER BY key COLLATE "C"`)
	t.Logf("%d of %d attachers won", len(used), len(keys))
	w.await("exactly the referenced objects are left", func() bool { return fmt.Sprint(w.bucket.Keys()) == fmt.Sprint(used) })
	w.db.MustExec(`DELETE FROM uses`)
	w.idle()
	w.wantKeys()
}

func TestUseDuringASnapshotWaitMakesNewerSnapshotsCount(t *testing.T) {
	w := newWorld(t)
	w.withReferences(usesQuery)
	w.start()
	w.bucket.Put("t1/a")
	w.db.MustExec(`INSERT INTO uses VALUES ('t1/a')`)
	w.publish("snapshot.taken", `"snapshot_id":"old"`)
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.awaitWait("a", "snapshot")
	w.publish("snapshot.taken", `"snapshot_id":"new"`)
	w.db.MustExec(`DELETE FROM uses`)
	w.publish("snapshot.expired", `"snapshot_id":"old"`)
	w.awaitRows(`leftover/main snapshot "new" can name it`, `SELECT part, detail FROM reaper.cleanups`)
	w.wantKeys("t1/a")
}
