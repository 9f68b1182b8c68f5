package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/events"
)

func (w *world) uploadsOf(key string) (n int) {
	for u := range w.bucket.Client.ListIncompleteUploads(w.t.Context(), w.bucket.Name, key, true) {
		w.must(u.Err)
		n++
	}
	return n
}

func TestWholeCascade(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/f1.mp4", "t1/f1.jpg", "t1/hls/f1/0.ts", "t1/hls/f1/hd/1.ts", "t1/dash/f1/a.mpd", "t1/tmp/f1", "t1/other")
	upload := w.bucket.StartMultipart("t1/f1.mp4", 1)
	w.publish("file.created", `"file_id":"f1","key":"t1/f1.mp4","size_bytes":100,"staging_key":"t1/tmp/f1","derivatives":[{"key":"t1/f1.jpg"}]`)
	w.publish("transcode.completed", `"file_id":"f1","attempt_id":"a","outputs":[{"prefix":"t1/hls/f1"},{"prefix":"t1/dash/f1/"}]`)
	w.publish("share.created", `"file_id":"f1","share_id":"s1"`)
	w.applied()
	w.want("s1", `SELECT share_id FROM reaper.live_shares`)

	w.publish("file.deleted", `"id":"e1","file_id":"f1","grace":"1h","key":"t1/f1.mp4","multipart_id":%q`, upload)
	if r := w.receipt(events.ReceiptFileSoftDeleted, "f1"); *r.RevokedShares != 1 || time.Until(r.PurgeAfter) < 50*time.Minute {
		t.Fatalf("soft deletion: %+v", r)
	}
	w.want("", `SELECT share_id FROM reaper.live_shares`)
	w.want("100 0 100", usageOf)
	w.awaitWait("f1", "grace")
	if len(w.bucket.Keys()) != 7 {
		t.Fatal("something was deleted during the grace period")
	}

	w.publish("file.deleted", `"file_id":"f1","grace":"0s"`)
	r := w.receipt(events.ReceiptFilePurged, "f1")
	if r.ObjectsDeleted != 6 || r.ReleasedBytes != 100 || *r.SizeBytes != 100 || r.Recoverable || r.EventID != "e1" {
		t.Fatalf("purge: %+v %+v", r, r.Outcome)
	}
	w.wantKeys("t1/other")
	if w.uploadsOf("t1/f1.mp4") != 0 {
		t.Fatal("the multipart upload is still there")
	}
	w.want("0 0 0", usageOf)
	w.want("purged true", `SELECT status, purged_at >= purge_after FROM reaper.file_status`)
	w.want("file.soft_deleted; file.deleted; file.purged", `SELECT action FROM reaper.audit WHERE action ~ 'deleted|purged' ORDER BY id`)
	if _, err := w.db.Exec(`DELETE FROM reaper.audit`); err == nil || !strings.Contains(err.Error(), "append-only") {
		t.Fatalf("deleting from the audit log: %v", err)
	}
}

func TestPrefixIsAFolderAndKeyIsOneObject(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/1.mp4", "t1/hls/1/a.ts", "t1/hls/10/a.ts", "t1/hls/1.m3u8", "t1/f1/keep.jpg", "t1/bell\x07.jpg", "t1/bell.jpg")
	_, err := w.bucket.Client.PutObject(t.Context(), w.bucket.Name, "t1/f1/", strings.NewReader(""), 0, minio.PutObjectOptions{})
	w.must(err)
	w.publish("file.deleted", `"file_id":1,"key":"t1/1.mp4","derivatives":[{"prefix":"t1/hls/1"},{"key":"t1/f1/"},{"key":"t1/bell\u0007.jpg"}]`)
	w.awaitStatus("1", "purged")
	w.wantKeys("t1/hls/10/a.ts", "t1/hls/1.m3u8", "t1/f1/keep.jpg", "t1/bell.jpg")
}

func TestPrefixOfManyPages(t *testing.T) {
	w := newWorld(t)
	w.cfg.Purge.Concurrency = 1
	w.start()
	w.bucket.Put(append(numbered("t1/hls/f1/%d.ts", 2500), "t1/hls/f1/source.mp4")...)
	w.publish("file.deleted", `"file_id":"f1","key":"t1/hls/f1/source.mp4","derivatives":[{"prefix":"t1/hls/f1"}]`)
	if r := w.receipt(events.ReceiptFilePurged, "f1"); r.ObjectsDeleted != 2501 {
		t.Fatalf("deleted %d objects", r.ObjectsDeleted)
	}
	w.wantKeys()
}

func TestKeyWrittenAgainAfterTheDeletionIsKept(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/a.jpg", "t1/a.thumb", "t1/b.jpg")
	w.publish("file.deleted", `"file_id":"a","key":"t1/a.jpg","grace":"1h","derivatives":[{"key":"t1/a.thumb"}]`)
	w.publish("file.deleted", `"file_id":"b","key":"t1/b.jpg"`)
	tick()
	w.bucket.Put("t1/a.jpg")
	w.publish("file.deleted", `"file_id":"a","grace":"0s"`)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "a"), "t1/a.jpg rewritten", "t1/a.thumb rewritten")
	w.idle()
	w.wantKeys("t1/a.jpg", "t1/a.thumb")
}

func TestUniqueKeysSkipsTheRewrittenCheck(t *testing.T) {
	w := newWorld(t)
	w.cfg.Buckets[0].UniqueKeys = true
	w.start()
	w.bucket.Put("t1/a.jpg")
	w.publish("file.deleted", `"file_id":"a","key":"t1/a.jpg","time":%s`, stamp(-time.Hour))
	w.idle()
	w.wantKeys()
}

func TestFirstDeadlineOfARestoredFileDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.must(ensureStreams(w))
	w.bucket.Put("t1/a", "t1/clock")
	w.publish("file.deleted", `"file_id":"a","key":"t1/a","grace":"2s"`)
	w.publish("file.restored", `"file_id":"a"`)
	w.publish("file.deleted", `"file_id":"a","grace":"1h"`)
	w.publish("file.deleted", `"file_id":"clock","key":"t1/clock","grace":"3s"`)
	w.start()
	w.awaitStatus("clock", "purged")
	w.want("soft_deleted", statusOf, "a")
	w.wantKeys("t1/a")
}

func TestRestoreAndShares(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.Grace = time.Hour
	w.start()
	for _, id := range []string{"plain", "with"} {
		w.publish("file.created", `"file_id":%q,"key":"t1/%[1]s","size_bytes":5`, id)
		w.publish("share.created", `"file_id":%q,"share_id":"old-%[1]s"`, id)
		w.publish("file.deleted", `"file_id":%q`, id)
		w.publish("file.restored", `"file_id":%q,"shares":%t`, id, id == "with")
		w.publish("share.created", `"file_id":%q,"share_id":"new-%[1]s"`, id)
		w.receipt(events.ReceiptFileRestored, id)
	}
	w.idle()
	w.want("new-plain; new-with; old-with", `SELECT share_id FROM reaper.live_shares ORDER BY 1`)
	w.want("10 0 0", usageOf)
}

func TestRestoreIsRefusedBeforeItsDeletionOrAfterTheClaim(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("file.deleted", `"file_id":"early","key":"t1/a","grace":"1h"`)
	w.publish("file.restored", `"file_id":"early","time":%s`, stamp(-time.Minute))
	w.publish("file.deleted", `"file_id":"late","key":"t1/b"`)
	w.awaitStatus("late", "purged")
	w.publish("file.restored", `"file_id":"late"`)
	for file, reason := range map[string]string{"early": "before_deletion", "late": "purge_started"} {
		if r := w.receipt(events.ReceiptFileRestoreRefused, file); r.Reason != reason {
			t.Errorf("%s was refused as %q", file, r.Reason)
		}
	}
	w.want("early soft_deleted; late purged", `SELECT file_id, status FROM reaper.file_status ORDER BY 1`)
}

func TestDeletionByIDWaitsForTheRegistration(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/a")
	w.publish("file.deleted", `"file_id":"a"`)
	w.awaitWait("a", "unregistered")
	w.publish("file.created", `"file_id":"a","key":"t1/a","size_bytes":7`)
	w.awaitStatus("a", "purged")
	w.wantKeys()
	w.want("0 0 0", usageOf)
}

func TestSharedBlobGoesWithItsLastFile(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/blob", "t1/a.thumb", "t1/hls/c/own.ts", "t1/hls/c/theirs.ts", "t1/c")
	w.publish("file.created", `"file_id":"b","key":"t1/blob","derivatives":[{"key":"t1/hls/c/theirs.ts"}]`)
	w.publish("file.deleted", `"file_id":"a","key":"t1/blob","derivatives":[{"key":"t1/a.thumb"}]`)
	w.publish("file.deleted", `"file_id":"c","key":"t1/c","derivatives":[{"prefix":"t1/hls/c"}]`)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "a"), "t1/a.thumb referenced", "t1/blob referenced")
	w.wantKept(w.receipt(events.ReceiptFilePurged, "c"), "t1/hls/c/theirs.ts referenced")
	w.awaitWait("a", "referenced")
	w.wantKeys("t1/blob", "t1/a.thumb", "t1/hls/c/theirs.ts")

	w.publish("file.deleted", `"file_id":"b"`)
	w.idle()
	w.wantKeys()
}

func TestSecondPassTakesWhatATranscoderWroteLate(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.TranscodeSafety = time.Hour
	w.start()
	w.bucket.Put("t1/a", "t1/hls/a/0.ts", "t1/b", "t1/hls/b/0.ts")
	for _, id := range []string{"a", "b"} {
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%[1]s","derivatives":[{"prefix":"t1/hls/%[1]s"}]`, id)
	}
	w.awaitRows("purged; purged", `SELECT status FROM reaper.file_status`)
	// The name b is in use again, so what lies under its prefix is not a late write.
	w.bucket.Put("t1/hls/a/1.ts", "t1/b", "t1/hls/b/1.ts")
	w.startSecondPasses()
	w.idle()
	w.wantKeys("t1/b", "t1/hls/b/1.ts")
	w.want("2", `SELECT count(*) FROM reaper.audit WHERE action = 'file.purged'`)
}

// startSecondPasses makes them due, as if retention.transcode_safety had passed.
func (w *world) startSecondPasses() {
	w.db.MustExec(pastFence + `UPDATE reaper.cleanups SET deadline = now(), due_at = NULL WHERE part LIKE 'second/%'`)
}

func TestLateArtifactsAndANewLife(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/a")
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.awaitStatus("a", "purged")
	w.bucket.Put("t1/hls/a/0.ts")
	w.publish("transcode.completed", `"file_id":"a","attempt_id":"x","outputs":[{"prefix":"t1/hls/a"}]`)
	w.publish("file.created", `"file_id":"a","key":"t1/a","size_bytes":9,"time":%s`, stamp(-time.Hour))
	w.idle()
	w.wantKeys()
	w.want("purged", statusOf, "a")

	w.bucket.Put("t1/a2")
	w.publish("file.created", `"file_id":"a","key":"t1/a2","size_bytes":4`)
	w.awaitStatus("a", "active")
	w.want("4 0 0", usageOf)
	w.publish("file.deleted", `"file_id":"a"`)
	w.idle()
	w.wantKeys()
	w.want("0 0 0", usageOf)
}

func TestCounterNeverGoesBelowZero(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("file.created", `"file_id":"a","key":"t1/a","size_bytes":100`)
	w.awaitRows("100 0 0", usageOf)
	w.db.MustExec(`UPDATE reaper.counters SET used_bytes = 30`)
	w.publish("file.deleted", `"file_id":"a"`)
	w.awaitStatus("a", "purged")
	w.want("0 0 0", usageOf)
}

func TestMissingObjectIsNotCountedAsRemoved(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("file.deleted", `"file_id":"a","key":"t1/a","size_bytes":100`)
	r := w.receipt(events.ReceiptFilePurged, "a")
	if r.ObjectsDeleted != 0 || r.BytesDeleted != 0 || r.ReleasedBytes != 0 || *r.SizeBytes != 100 {
		t.Fatalf("%+v", r.Outcome)
	}
}

func TestDisabledPurgeOnlyRecords(t *testing.T) {
	w := newWorld(t)
	w.cfg.Purge.Enabled = false
	disabled := w.start()
	w.bucket.Put("t1/a")
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.awaitWait("a", "paused")
	w.wantKeys("t1/a")
	disabled.stop()
	w.cfg.Purge.Enabled = true
	w.start()
	w.idle()
	w.wantKeys()
}

func TestLeftoverSparesAKeyThatWasWrittenAgain(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/a", "t1/hls/a/k", "t1/named")
	w.publish("file.created", `"file_id":"b","key":"t1/hls/a/k","derivatives":[{"key":"t1/named"}]`)
	w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"prefix":"t1/hls/a"},{"key":"t1/named"}]`)
	w.awaitStatus("a", "purged")
	w.publish("file.deleted", `"file_id":"b","grace":"1h"`)
	tick()
	w.bucket.Put("t1/hls/a/k", "t1/named")
	w.publish("file.deleted", `"file_id":"b","grace":"0s"`)
	w.idle()
	w.wantKeys("t1/hls/a/k", "t1/named")
}

func TestStoredValuesRoundTrip(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.Grace = time.Hour
	w.start()
	key := "t1/<&>\u2028\"\\é😀"
	w.bucket.Put(key)
	tick()
	const named = `"file_id":"f1","key":"t1/<&>\u2028\"\\é😀","size_bytes":0,"created_at":"2020-01-01T00:00:00.123456789+05:30"`
	for range 2 {
		w.publish("file.created", named)
		w.applied()
	}
	w.publish("file.deleted", named+`,"grace":"0s"`)
	w.awaitStatus("f1", "purged")
	w.wantKeys()
	if r := w.receipt("file.purged", "f1"); r.SizeBytes == nil || r.Key != key {
		t.Errorf("got %+v", r)
	}
	w.publish("file.created", named)
	w.awaitStatus("f1", "active")
	w.publish("file.deleted", `"file_id":"far","key":"t1/far","purge_after":"9999-12-31T23:59:59.999999999Z"`)
	w.publish("file.deleted", `"file_id":"next","key":"t1/next"`)
	w.awaitStatus("next", "soft_deleted")
	w.want("", `SELECT cause FROM reaper.dead_letters WHERE file_id <> 'far'`)
}
