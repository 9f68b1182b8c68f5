package e2e

import (
	"testing"
	"time"

	"github.com/reaper/reaper/events"
)

func TestAbandonedUploadSparesItsTargetKey(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/doc", "t1/tmp/u1")
	id := w.bucket.StartMultipart("t1/doc", 2)
	w.publish("upload.started", `"upload_id":"u1","key":"t1/doc","multipart_id":%q,"reserved_bytes":50`, id)
	w.awaitRows("0 50 0", usageOf)
	w.publish("upload.abandoned", `"upload_id":"u1","staging_key":"t1/tmp/u1"`)
	if r := w.receipt(events.ReceiptUploadCleaned, ""); r.UploadID != "u1" || r.ReleasedBytes != 50 {
		t.Fatalf("%+v %+v", r, r.Outcome)
	}
	w.wantKeys("t1/doc")
	w.want("0 0 0", usageOf)
	if w.uploadsOf("t1/doc") != 0 {
		t.Fatal("the upload was not aborted")
	}
}

func TestUploadWaitsWhilePartsArrive(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.UploadSafety = time.Hour
	w.start()
	for name, parts := range map[string]int{"busy": 1, "silent": 0} {
		id := w.bucket.StartMultipart("t1/"+name, parts)
		w.publish("upload.abandoned", `"upload_id":%q,"key":"t1/%[1]s","multipart_id":%q,"expires_at":%s`, name, id, stamp(-2*time.Hour))
	}
	w.awaitRows("grace the upload is still receiving bytes", `SELECT reason, detail FROM reaper.cleanups`)
	w.receipt(events.ReceiptUploadCleaned, "")
	if busy, silent := w.uploadsOf("t1/busy"), w.uploadsOf("t1/silent"); busy != 1 || silent != 0 {
		t.Fatalf("uploads left: busy %d, silent %d", busy, silent)
	}
}

func TestUploadEndsByExpiryDeletionOrCompletion(t *testing.T) {
	w := newWorld(t)
	w.must(ensureStreams(w))
	w.bucket.Put("t1/tmp/expired", "t1/tmp/orphaned", "t1/tmp/done", "t1/tmp/open", "t1/done")
	start := func(id, more string) {
		w.publish("upload.started", `"upload_id":%q,"staging_key":"t1/tmp/%[1]s","reserved_bytes":10%s`, id, more)
	}
	start("expired", `,"expires_at":`+stamp(-time.Second))
	start("orphaned", `,"file_id":"gone"`)
	start("done", "")
	start("open", `,"expires_at":`+stamp(time.Hour))
	w.publish("file.deleted", `"file_id":"gone","key":"t1/gone"`)
	w.publish("file.created", `"file_id":"f","key":"t1/done","upload_id":"done","size_bytes":8`)
	w.start()
	w.awaitRows("3", `SELECT count(*) FROM reaper.audit WHERE action = 'upload.cleaned'`)
	w.wantKeys("t1/tmp/open", "t1/done")
	w.want("8 10 0", usageOf)
}

func TestOpenUploadProtectsItsKey(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/doc")
	id := w.bucket.StartMultipart("t1/doc", 0)
	w.publish("upload.started", `"upload_id":"u","key":"t1/doc","multipart_id":%q,"reserved_bytes":1`, id)
	w.publish("file.deleted", `"file_id":"old","key":"t1/doc"`)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "old"), "t1/doc referenced")
	w.wantKeys("t1/doc")
	w.publish("upload.abandoned", `"upload_id":"u","key":"t1/doc","multipart_id":%q`, id)
	w.idle()
	w.wantKeys()
}

func TestFailedTranscodeLosesOnlyItsOwnOutputs(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/before/f/old.ts")
	tick()
	started := stamp(0)
	w.bucket.Put("t1/out/a1/0.ts", "t1/out/a1/source.mp4", "t1/out/a1/good.jpg", "t1/part.mp4", "t1/before/f/new.ts", "t1/after/f/0.ts")
	failed := stamp(0)
	tick()
	w.bucket.Put("t1/after/f/1.ts")
	w.publish("transcode.completed", `"file_id":"f","attempt_id":"a0","outputs":[{"key":"t1/out/a1/good.jpg"}]`)
	w.publish("transcode.failed", `"file_id":"f","attempt_id":"a1","started_at":%s,"time":%s,"source_key":"t1/out/a1/source.mp4",
		"outputs":[{"prefix":"t1/out/a1"},{"key":"t1/part.mp4"},{"prefix":"t1/before/f"},{"prefix":"t1/after/f"}]`, started, failed)
	w.wantKept(w.receipt(events.ReceiptTranscodeCleaned, "f"), "t1/after/f/ rewritten", "t1/before/f/ rewritten",
		"t1/out/a1/good.jpg referenced", "t1/out/a1/source.mp4 referenced")
	w.wantKeys("t1/before/f/old.ts", "t1/before/f/new.ts", "t1/after/f/0.ts", "t1/after/f/1.ts", "t1/out/a1/source.mp4", "t1/out/a1/good.jpg")
}

func TestExpiredUploadWaitsForAStagingObjectThatJustArrived(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.UploadSafety = time.Hour
	w.start()
	w.bucket.Put("t1/tmp")
	w.publish("upload.started", `"upload_id":"u","staging_key":"t1/tmp","reserved_bytes":1,"expires_at":%s`, stamp(-2*time.Hour))
	w.awaitRows("the upload is still receiving bytes", `SELECT detail FROM reaper.cleanups`)
	w.wantKeys("t1/tmp")
}
