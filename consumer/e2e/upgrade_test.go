package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
)

// upgrade is a world that the released program leaves to today's service.
// Each file is named for its state at that moment, has the key t1/NAME and 10 bytes of quota.
type upgrade struct {
	*world
	// dueDeletedAt is when today's service first asked storage to delete the file "due".
	dueDeletedAt atomic.Pointer[time.Time]
}

var upgradeFiles = []string{
	"active", "blocked", "due", "enqueued", "failed", "freed", "grace", "half", "held",
	"lettered", "reheld", "restored", "sharing", "unannounced", "unread",
}

const (
	// enqueuedShares is more than one pass takes from the outbox.
	enqueuedShares = 1100

	filesByStatus = `SELECT status || ':', string_agg(file_id, ' ' ORDER BY file_id COLLATE "C") FROM reaper.file_status
		GROUP BY status ORDER BY status`
	reasonsByFile = `SELECT i.name, c.reason FROM reaper.cleanups c JOIN reaper.items i ON i.id = c.item_id ORDER BY 1`
	graceDates    = `SELECT deleted_at, purge_after FROM reaper.file_status WHERE file_id = 'grace'`
)

func TestUpgradeCarriesOnWorkInEveryState(t *testing.T) {
	u := &upgrade{world: newWorld(t)}
	u.cfg.Purge.Lease = 2 * time.Second
	u.db.MustExec(`CREATE TABLE used (key text); INSERT INTO used VALUES ('t1/shared'), ('t1/unshared')`)
	u.cfg.Buckets[0].References = []string{`SELECT key FROM used WHERE key = ANY($1)`}
	u.putObjects()

	old := u.startReleased()
	u.leaveWaitingWork()
	u.refuseReceipts(true)
	u.leaveUnfinishedWork()
	old.kill()
	u.refuseReceipts(false)
	u.want("true", `SELECT count(*) > 0 FROM reaper.receipts`)
	u.want("120 0 80", usageOf)
	u.leaveUnreadEvents()
	u.db.MustExec(`DELETE FROM used WHERE key = 't1/unshared'`)
	dates := u.text(graceDates)

	u.inject(u.noteDeletionOfDue)
	u.cfg.Buckets[0].AnyPrefix = true // lets a dead letter be retried
	u.start()
	u.wantUnhinderedWorkDone()
	u.want(dates, graceDates)
	u.endWaits()
	u.wantOneReceiptEach()
}

func TestUpgradeAfterACleanStop(t *testing.T) {
	w := newWorld(t)
	old := w.startReleased()
	w.addFile("a", "")
	w.publish("file.deleted", `"file_id":"a","grace":"1h"`)
	w.awaitWait("a", "grace")
	old.stop()

	w.start()
	w.publish("file.deleted", `"file_id":"a","grace":"0s"`)
	w.awaitStatus("a", "purged")
	w.wantKeys()
	w.want("0 0 0", usageOf)
}

// putObjects returns in a later second, so that no object can be taken for rewritten.
func (u *upgrade) putObjects() {
	for _, file := range upgradeFiles {
		u.bucket.Put("t1/" + file)
	}
	u.bucket.Put("t1/shared", "t1/unshared", "t1/half.thumb")
	u.bucket.Put("t1/hls/failed/0.ts", "t1/hls/failed/1.ts", "t1/unowned/0.ts")
	written := time.Now().Unix()
	u.await("the next second", func() bool { return time.Now().Unix() > written })
}

// leaveWaitingWork leaves grace periods, holds, two leftovers and two dead letters.
func (u *upgrade) leaveWaitingWork() {
	for _, file := range upgradeFiles {
		u.publish("file.created", `"file_id":%q,"key":"t1/%[1]s","size_bytes":10`, file)
	}
	u.publish("share.created", `"file_id":"grace","share_id":"revoked"`)
	u.publish("hold.placed", `"hold_id":"case-1","file_id":"held"`)
	u.publish("hold.placed", `"hold_id":"case-2","file_id":"reheld"`)
	u.publish("file.restored", `"file_id":"blocked","shares":"unreadable"`)
	u.applied()

	u.publish("file.deleted", `"file_id":"lettered","derivatives":[{"prefix":"t1/unowned"}]`)
	u.publish("file.deleted", `"file_id":"grace","grace":"1h"`)
	u.publish("file.deleted", `"file_id":"restored","grace":"1h"`)
	u.publish("file.deleted", `"file_id":"sharing","derivatives":[{"key":"t1/shared"}]`)
	u.publish("file.deleted", `"file_id":"freed","derivatives":[{"key":"t1/unshared"}]`)
	for _, file := range []string{"blocked", "held", "reheld"} {
		u.publish("file.deleted", `"file_id":%q`, file)
	}
	u.awaitRows("blocked unreadable_event; freed referenced; grace grace; held hold; reheld hold; "+
		"restored grace; sharing referenced", reasonsByFile)
	u.want("2", `SELECT count(*) FROM reaper.dead_letters`)
	u.wantKept(u.receipt(events.ReceiptFilePurged, "freed"), "t1/unshared referenced")
	u.wantKept(u.receipt(events.ReceiptFilePurged, "sharing"), "t1/shared referenced")
}

// refuseReceipts makes every receipt too large for its stream, so that it stays in Postgres.
func (u *upgrade) refuseReceipts(refuse bool) {
	cfg := u.stream("REAPER_DONE").CachedInfo().Config
	cfg.MaxMsgSize = -1
	if refuse {
		cfg.MaxMsgSize = 1
	}
	_, err := u.js.UpdateStream(u.t.Context(), cfg)
	u.must(err)
}

// leaveUnfinishedWork leaves a purge that failed halfway, one that hangs halfway, and a grace about to end.
func (u *upgrade) leaveUnfinishedWork() {
	var hanging atomic.Bool
	u.inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case asksToDelete(r, "t1/half"):
			hanging.Store(true)
			<-r.Context().Done()
		// On a slow machine, "due" falls due while the release still runs.
		case asksToDelete(r, "t1/failed"), asksToDelete(r, "t1/due"):
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
	u.publish("file.deleted", `"file_id":"unannounced"`)
	u.awaitStatus("unannounced", "purged")
	u.publish("file.deleted", `"file_id":"failed","derivatives":[{"prefix":"t1/hls/failed"}]`)
	u.awaitWait("failed", "storage_error")
	u.publish("file.deleted", `"file_id":"half","derivatives":[{"key":"t1/half.thumb"}]`)
	u.await("the delete of t1/half hangs", hanging.Load)
	u.publish("file.deleted", `"file_id":"due","grace":"3s"`)
	u.awaitRows("true", `SELECT purge_after IS NOT NULL FROM reaper.file_status WHERE file_id = 'due'`)

	u.want("purging", statusOf, "failed")
	u.want("purging", statusOf, "half")
	u.wantObjects("active blocked due enqueued failed grace half held lettered reheld restored " +
		"shared unowned/0.ts unread unshared")
}

// leaveUnreadEvents fills the streams and the outbox while no service runs.
func (u *upgrade) leaveUnreadEvents() {
	u.publish("file.deleted", `"file_id":"unread"`)
	u.publish("file.restored", `"file_id":"restored"`)
	u.db.MustExec(`SELECT reaper.enqueue('file.deleted', $1)`, string(body(`"file_id":"enqueued"`)))
	u.db.MustExec(`SELECT reaper.enqueue('share.created',
		jsonb_build_object('tenant_id', 't1', 'file_id', 'active', 'share_id', n))
		FROM generate_series(1, $1::int) n`, enqueuedShares)
	// The end of one hold is in the stream, and the hold that replaces it is last in the outbox.
	u.db.MustExec(`SELECT reaper.enqueue('hold.placed', $1)`, string(body(`"hold_id":"case-3","file_id":"reheld"`)))
	u.publish("hold.released", `"hold_id":"case-2"`)
}

func (u *upgrade) noteDeletionOfDue(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if asksToDelete(r, "t1/due") {
		u.dueDeletedAt.CompareAndSwap(nil, new(time.Now()))
	}
	next.ServeHTTP(w, r)
}

// wantUnhinderedWorkDone also shows that there is no history gap, which would stop every purge.
func (u *upgrade) wantUnhinderedWorkDone() {
	u.awaitRows("active: active lettered restored; "+
		"purged: due enqueued failed freed half sharing unannounced unread; "+
		"soft_deleted: blocked grace held reheld", filesByStatus)
	u.awaitRows("blocked unreadable_event; grace grace; held hold; reheld hold; sharing referenced", reasonsByFile)
	u.wantObjects("active blocked grace held lettered reheld restored shared unowned/0.ts")
	u.want("70 0 40", usageOf)
	u.want("true", `SELECT purge_after <= $1 FROM reaper.file_status WHERE file_id = 'due'`, u.dueDeletedAt.Load())
	u.awaitRows(fmt.Sprint("active ", enqueuedShares), `SELECT file_id, count(*) FROM reaper.live_shares GROUP BY 1`)
	u.want("0", `SELECT count(*) FROM reaper.outbox`)
}

// endWaits takes away each reason to wait but the use of t1/shared, and wants the rest of the work done.
func (u *upgrade) endWaits() {
	u.publish("hold.released", `"hold_id":"case-1"`)
	u.publish("hold.released", `"hold_id":"case-3"`)
	u.publish("file.deleted", `"file_id":"grace","grace":"0s"`)
	operator := u.operator()
	u.must(operator.Discard(u.t.Context(), u.deadLetterOn("file.restored")))
	u.must(operator.Retry(u.t.Context(), u.deadLetterOn("file.deleted")))

	u.awaitRows("purged", statusOf, "lettered")
	u.awaitRows("sharing referenced", reasonsByFile)
	u.wantObjects("active restored shared")
	u.want("20 0 0", usageOf)
	u.want("active: active restored; purged: blocked due enqueued failed freed grace half held "+
		"lettered reheld sharing unannounced unread", filesByStatus)
}

func (u *upgrade) wantOneReceiptEach() {
	u.awaitRows("0", `SELECT count(*) FROM reaper.receipts`)
	var got []string
	for _, receipt := range u.receipts(events.ReceiptFilePurged) {
		r := receipt.Data
		got = append(got, fmt.Sprintf("%s: deleted %d, kept %d, released %d",
			r.FileID, r.ObjectsDeleted, r.KeptCount, r.ReleasedBytes))
	}
	slices.Sort(got)
	want := []string{
		"blocked: deleted 1, kept 0, released 10",
		"due: deleted 1, kept 0, released 10",
		"enqueued: deleted 1, kept 0, released 10",
		"failed: deleted 3, kept 0, released 10",
		"freed: deleted 1, kept 1, released 10",
		"grace: deleted 1, kept 0, released 10",
		"half: deleted 2, kept 0, released 10",
		"held: deleted 1, kept 0, released 10",
		"lettered: deleted 2, kept 0, released 10",
		"reheld: deleted 1, kept 0, released 10",
		"sharing: deleted 1, kept 1, released 10",
		"unannounced: deleted 1, kept 0, released 10",
		"unread: deleted 1, kept 0, released 10",
	}
	if !slices.Equal(got, want) {
		u.t.Errorf("the receipts are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	leftovers := u.receipts(events.ReceiptObjectPurged)
	if len(leftovers) != 1 || leftovers[0].Data.FileID != "freed" || leftovers[0].Data.ObjectsDeleted != 1 {
		u.t.Errorf("the leftovers' receipts are %+v, want one for the object of the file freed", leftovers)
	}
	u.receipt(events.ReceiptFileRestored, "restored")
}

// wantObjects takes the keys without their "t1/", separated by spaces.
func (u *upgrade) wantObjects(names string) {
	u.t.Helper()
	var keys []string
	for name := range strings.FieldsSeq(names) {
		keys = append(keys, "t1/"+name)
	}
	u.wantKeys(keys...)
}

func (u *upgrade) deadLetterOn(subject string) (id int64) {
	u.t.Helper()
	u.must(u.db.GetContext(u.t.Context(), &id, `SELECT id FROM reaper.dead_letters WHERE subject = $1`, subject))
	return id
}

// asksToDelete reports whether a request deletes key, alone or in a batch. It leaves the body readable.
func asksToDelete(r *http.Request, key string) bool {
	if !isDelete(r) {
		return false
	}
	batch, _ := io.ReadAll(r.Body) // storage refuses a body that is cut short
	r.Body = io.NopCloser(bytes.NewReader(batch))
	return strings.HasSuffix(r.URL.Path, "/"+key) || bytes.Contains(batch, []byte("<Key>"+key+"</Key>"))
}
