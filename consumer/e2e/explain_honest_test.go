package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/handlers"
)

func (w *world) ask(q handlers.Question) handlers.Explanation {
	w.t.Helper()
	x, err := w.operator().Reports().Explain(w.t.Context(), q)
	w.must(err)
	return x
}

// wantNotGone fails if the answer is gone while the bucket holds key.
func (w *world) wantNotGone(q handlers.Question, key string) {
	w.t.Helper()
	if !w.bucket.Has(key) {
		w.t.Fatalf("set-up: %s is not stored", key)
	}
	if x := w.ask(q); x.Verdict == handlers.Gone {
		w.t.Errorf("%s (verify %t): %q, but %s is stored", q.Title(), q.Verify, x.Summary, key)
	}
}

const tenantStatus = `SELECT status FROM reaper.items WHERE kind = 'tenant'`

func TestExplainTenantWithItsOwnLeftoverOpen(t *testing.T) {
	w := newWorld(t)
	w.db.MustExec(`CREATE TABLE used (key text); INSERT INTO used VALUES ('t1/avatar')`)
	w.cfg.Buckets[0].References = []string{`SELECT key FROM used WHERE key = ANY($1)`}
	w.start()
	w.bucket.Put("t1/avatar")
	tick()
	w.publish("tenant.deleted", ``)
	w.awaitRows("purged", tenantStatus)
	w.explain(handlers.Question{Tenant: "t1"}, handlers.Remains)

	w.publish("snapshot.taken", `"snapshot_id":"s1"`)
	w.applied()
	w.db.MustExec(`DELETE FROM used`)
	w.awaitWait("", "snapshot")
	w.wantNotGone(handlers.Question{Tenant: "t1"}, "t1/avatar")
}

func TestExplainTenantWithALateCleanupBeyondTheListed(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.TranscodeSafety = time.Hour
	w.start()
	w.publishMany(25, "file.deleted", `"file_id":"a%[1]d","key":"t1/a%[1]d","derivatives":[{"prefix":"t1/hls/a%[1]d"}]`)
	w.publish("file.deleted", `"file_id":"z","key":"t1/z"`)
	w.publish("tenant.deleted", ``)
	w.awaitRows("purged", tenantStatus)
	w.publish("hold.placed", `"hold_id":"h"`)
	w.bucket.Put("t1/z.thumb")
	w.publish("transcode.completed", `"file_id":"z","attempt_id":"x","outputs":[{"key":"t1/z.thumb"}]`)
	w.awaitWait("z", "hold")
	w.wantNotGone(handlers.Question{Tenant: "t1"}, "t1/z.thumb")
}

func TestExplainSecondPassThatFoundObjectsAndFailed(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.TranscodeSafety = time.Hour
	w.start()
	w.publish("file.deleted", `"file_id":"f1","key":"t1/a","derivatives":[{"prefix":"t1/hls/f1"}]`)
	w.awaitStatus("f1", "purged")
	w.inject(refuse(isDelete))
	w.bucket.Put("t1/hls/f1/late.ts")
	w.startSecondPasses()
	w.awaitWait("f1", "storage_error")
	w.wantNotGone(aboutFile("f1"), "t1/hls/f1/late.ts")
	w.wantNotGone(handlers.Question{Key: "t1/hls/f1/late.ts"}, "t1/hls/f1/late.ts")
}

func TestExplainKeyKeptUnderAPrefixOfTheSamePurge(t *testing.T) {
	w := newWorld(t)
	w.start()
	start := stamp(-time.Minute)
	w.bucket.Put("t1/out/try1/source.mp4", "t1/out/try1/0.ts")
	tick()
	w.publish("transcode.failed", `"file_id":"f1","attempt_id":"try1","started_at":%s,"source_key":"t1/out/try1/source.mp4","outputs":[{"prefix":"t1/out/try1"}]`, start)
	w.wantKept(w.receipt("transcode.cleaned", "f1"), "t1/out/try1/source.mp4 referenced")
	w.wantNotGone(handlers.Question{Key: "t1/out/try1/source.mp4"}, "t1/out/try1/source.mp4")
}

func TestExplainFolderWithAKeptObjectInside(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/a", "t1/hls/f1/0.ts", "t1/hls/f1/poster.jpg")
	tick()
	w.publish("file.created", `"file_id":"other","key":"t1/hls/f1/poster.jpg"`)
	w.applied()
	w.publish("file.deleted", `"file_id":"f1","key":"t1/a","derivatives":[{"prefix":"t1/hls/f1"}]`)
	w.awaitStatus("f1", "purged")
	w.wantNotGone(handlers.Question{Key: "t1/hls/f1/"}, "t1/hls/f1/poster.jpg")
}

func TestExplainKeyOfATenantRestoredAfterItsPurge(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("tenant.deleted", ``)
	w.awaitRows("purged", tenantStatus)
	w.publish("tenant.restored", ``)
	w.applied()
	w.bucket.Put("t1/new")
	w.wantNotGone(handlers.Question{Key: "t1/new"}, "t1/new")
}

func TestExplainKeyOfATenantRestoredInTime(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("tenant.deleted", `"grace":"7d"`)
	w.publish("tenant.restored", ``)
	w.bucket.Put("t1/a", "t1/b")
	tick()
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.publish("file.deleted", `"file_id":"b","key":"t1/b","grace":"1h"`)
	w.applied()
	w.awaitStatus("a", "purged")
	for key, want := range map[string]handlers.Verdict{"t1/a": handlers.Gone, "t1/b": handlers.Waiting} {
		if x := w.ask(handlers.Question{Key: key}); x.Verdict != want {
			t.Errorf("%s: %q, want %s", key, x.Summary, want)
		}
	}
}

func TestExplainPurgeKnownFromItsReceiptAlone(t *testing.T) {
	w := newWorld(t, stacktest.Versioned)
	p := w.start()
	since := time.Now()
	w.deleteNow("t1", "f1")
	if !w.receipt("file.purged", "f1").Recoverable {
		t.Fatal("set-up: no version remains")
	}
	w.must(w.stream("REAPER_EVENTS").Purge(t.Context()))
	w.loseSchema(p)
	w.start()
	if r, err := w.operator().Replay(t.Context(), consumer.ReplayOptions{Since: since}); r.Purges != 1 {
		t.Fatalf("set-up: %+v, %v", r, err)
	}
	for _, q := range []handlers.Question{aboutFile("f1"), verified(aboutFile("f1"))} {
		if x := w.ask(q); x.Verdict == handlers.Gone {
			t.Errorf("verify %t: %q, but its receipt says recoverable", q.Verify, x.Summary)
		}
	}
}

func TestExplainFailedTranscodeBehindAThousandAuditRows(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.TranscodeSafety = time.Hour
	w.start()
	w.bucket.Put("t1/a", "t1/out/try1/0.ts")
	tick()
	w.publish("transcode.failed", `"file_id":"f1","attempt_id":"try1","outputs":[{"prefix":"t1/out/try1"}]`)
	w.applied()
	w.publishMany(1000, "share.created", `"share_id":"s%d","file_id":"f1"`)
	w.publish("file.deleted", `"file_id":"f1","key":"t1/a"`)
	w.applied()
	w.awaitStatus("f1", "purged")
	w.wantNotGone(verified(aboutFile("f1")), "t1/out/try1/0.ts")
}

func TestExplainFailedTranscodeThatWasUndone(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.TranscodeSafety = time.Hour
	w.start()
	w.bucket.Put("t1/a", "t1/out/try1/0.ts")
	since := moment()
	w.publish("transcode.failed", `"file_id":"f1","attempt_id":"try1","outputs":[{"prefix":"t1/out/try1"}]`)
	w.applied()
	w.wantUndo(consumer.UndoOptions{Since: since}, 1)
	w.idle()
	w.publish("file.deleted", `"file_id":"f1","key":"t1/a"`)
	w.awaitStatus("f1", "purged")
	w.wantNotGone(verified(aboutFile("f1")), "t1/out/try1/0.ts")
}

func TestExplainOpenUploadThatReservedNothing(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("upload.started", `"upload_id":"u1","file_id":"f1","staging_key":"t1/tmp/u1","reserved_bytes":0,"expires_at":%s`, stamp(time.Hour))
	w.applied()
	if x := w.ask(aboutFile("f1")); x.Verdict != handlers.Active {
		t.Errorf("%s: %q, want active", x.Verdict, x.Summary)
	}
}

func TestExplainNextStepOfAPinnedLeftover(t *testing.T) {
	for name, also := range map[string][2]string{
		"an active file names it": {"file.created", `"file_id":"other","key":"t1/a"`},
		"a snapshot is retained":  {"snapshot.taken", `"snapshot_id":"s1"`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.bucket.Put("t1/a")
			tick()
			w.want("true", `SELECT reaper.pin($1, 't1/a', '1h')`, w.bucket.Name)
			w.publish("file.deleted", `"file_id":"f1","key":"t1/a"`)
			w.awaitStatus("f1", "purged")
			w.awaitRows("it is pinned", `SELECT detail FROM reaper.cleanups`)
			w.publish(also[0], "%s", also[1])
			w.applied()
			if s := w.ask(aboutFile("f1")).Stories[0]; strings.Contains(s.Next, "starts at") {
				t.Errorf("%q, with guards %s", s.Next, s.Why())
			}
		})
	}
}

func TestExplainDeadLetterAboutAPurgedFile(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/thumb")
	w.publish("transcode.completed", `"file_id":"f1","attempt_id":"x","outputs":[{"key":"t1/thumb"},{"key":"t1//bad"}]`)
	w.deleteNow("t1", "f1")
	w.awaitStatus("f1", "purged")
	w.wantNotGone(verified(aboutFile("f1")), "t1/thumb")
}

func TestExplainWritesNothing(t *testing.T) {
	w := newWorld(t, stacktest.Versioned)
	w.cfg.Buckets[0].Versions = "erase"
	w.cfg.Retention.UploadSafety = time.Hour
	p := w.start()
	w.bucket.Put("t1/a", "t1/hls/f1/0.ts")
	w.want("true", `SELECT reaper.pin($1, 't1/a', '1h')`, w.bucket.Name)
	w.publish("upload.started", `"upload_id":"u1","file_id":"f1","key":"t1/a","multipart_id":%q,"reserved_bytes":5`, w.bucket.StartMultipart("t1/a", 1))
	w.publish("file.deleted", `"file_id":"f1","key":"t1/a","grace":"1h","derivatives":[{"prefix":"t1/hls/f1"}]`)
	w.publish("tenant.deleted", `"grace":"1h"`)
	w.applied()
	p.stop()
	w.db.MustExec(`ALTER DATABASE ` + w.text(`SELECT current_database()`) + ` SET default_transaction_read_only = on`)
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			t.Errorf("explain sent %s %s", r.Method, r.URL)
		}
		next.ServeHTTP(rw, r)
	})
	for _, q := range []handlers.Question{aboutFile("f1"), {Key: "t1/hls/f1/0.ts"}, {Tenant: "t1"}} {
		w.explain(verified(q), handlers.Waiting)
	}
	w.inject(nil)
}

func TestExplainStagingKeyOfACompletedUpload(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.UploadSafety = time.Hour
	w.start()
	w.bucket.Put("t1/a", "t1/tmp/u1")
	tick()
	w.publish("upload.started", `"upload_id":"u1","staging_key":"t1/tmp/u1","reserved_bytes":5`)
	w.publish("file.created", `"file_id":"f1","key":"t1/a","upload_id":"u1"`)
	w.applied()
	w.publish("file.deleted", `"file_id":"f1"`)
	w.awaitStatus("f1", "purged")
	w.wantNotGone(verified(aboutFile("f1")), "t1/tmp/u1")
}

func TestExplainFindsATenantsUnfinishedUpload(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.StartMultipart("t2/big", 1)
	w.explain(verified(handlers.Question{Tenant: "t1"}), handlers.Unknown)
	w.explain(verified(handlers.Question{Tenant: "t2"}), handlers.Remains)
}
