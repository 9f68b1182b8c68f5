package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/events"
)

// duringRateWait publishes, and calls write once the purge has decided to delete
// and waits for its turn. That turn comes when the evidence is no longer fresh.
func (w *world) duringRateWait(publish, write func()) {
	w.t.Helper()
	w.cfg.Purge.MaxObjectsPerSecond = 100
	w.start()
	others := w.db.MustBegin()
	defer func() { _ = others.Rollback() }()
	others.MustExec(`SELECT FROM reaper.throttle FOR UPDATE`)
	publish()
	w.awaitBlocked("transactionid")
	write()
	others.MustExec(`UPDATE reaper.throttle SET free_at = clock_timestamp() + interval '5.1s'`)
	w.must(others.Commit())
}

const waitOfCleanup = `SELECT reason, detail FROM reaper.cleanups`

func TestStagingKeyWrittenWhileItsPurgeIsRateLimitedWaits(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.UploadSafety = time.Hour
	w.bucket.Put("t1/tmp")
	w.inject(editAnswers(func(_ *http.Request, header http.Header, body []byte) []byte {
		header.Set("Last-Modified", time.Now().Add(-3*time.Hour).UTC().Format(http.TimeFormat))
		return body
	}))
	w.duringRateWait(func() {
		w.publish("upload.abandoned", `"upload_id":"u","staging_key":"t1/tmp","expires_at":%s`, stamp(-2*time.Hour))
	}, func() {
		w.inject(nil)
		w.write("t1/tmp", "late")
	})
	w.awaitRows("grace the upload is still receiving bytes", waitOfCleanup)
	w.wantContent("t1/tmp", "late")
}

func TestUploadThatGetsAPartWhileItsPurgeIsRateLimitedWaits(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.UploadSafety = time.Hour
	id := w.bucket.StartMultipart("t1/doc", 0)
	w.duringRateWait(func() {
		w.publish("upload.abandoned", `"upload_id":"u","key":"t1/doc","multipart_id":%q,"expires_at":%s`,
			id, stamp(-2*time.Hour))
	}, func() {
		_, err := minio.Core{Client: w.bucket.Client}.PutObjectPart(t.Context(), w.bucket.Name, "t1/doc", id, 1,
			strings.NewReader("x"), 1, minio.PutObjectPartOptions{})
		w.must(err)
	})
	w.awaitRows("grace the upload is still receiving bytes", waitOfCleanup)
	if w.uploadsOf("t1/doc") != 1 {
		t.Fatal("the upload was aborted")
	}
}

func TestKeyWrittenWhileItsPurgeIsRateLimitedIsKept(t *testing.T) {
	w := newWorld(t)
	w.bucket.Put("t1/a", "t1/a.thumb")
	w.duringRateWait(func() {
		w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"key":"t1/a.thumb"}]`)
	}, func() { w.write("t1/a", "late") })
	w.wantKept(w.receipt(events.ReceiptFilePurged, "a"), "t1/a rewritten", "t1/a.thumb rewritten")
	w.wantKeys("t1/a", "t1/a.thumb")
}

func TestObjectListedInTheSecondOfItsTenantsClaimIsKept(t *testing.T) {
	w := newWorld(t)
	w.bucket.Put("t1/old")
	// The store has whole seconds. It lists t1/late in the second of the claim, however slow the test is.
	var claimSecond atomic.Int64
	listedTime := regexp.MustCompile(`<Key>([^<]*)</Key><LastModified>[^<]*`)
	wholeSeconds := editAnswers(func(_ *http.Request, header http.Header, body []byte) []byte {
		header.Del("Server")
		return listedTime.ReplaceAllFunc(body, func(entry []byte) []byte {
			written := time.Now().Add(-time.Hour)
			if strings.Contains(string(entry), "t1/late") {
				written = time.Unix(claimSecond.Load(), 0)
			}
			listed := "<Key>$1</Key><LastModified>" + written.UTC().Format(time.RFC3339)
			return listedTime.ReplaceAll(entry, []byte(listed))
		})
	})
	writeLate := beforeDeleteOf("t1/old", func() {
		var claimed time.Time
		if err := w.db.Get(&claimed, `SELECT (progress->>'claimed')::timestamptz FROM reaper.cleanups`); err != nil {
			t.Error(err)
		}
		claimSecond.Store(claimed.Add(time.Millisecond).Unix())
		w.write("t1/late", "late")
	})
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		writeLate(rw, r, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { wholeSeconds(rw, r, next) }))
	})
	w.start()
	w.publish("tenant.deleted", "")
	w.wantKept(w.receipt(events.ReceiptTenantPurged, ""), "t1/late rewritten")
	w.wantKeys("t1/late")
}

func TestBytesWrittenUnderADeleteAreKeptWhereConditionsAreHonoured(t *testing.T) {
	w := newWorld(t, stacktest.OnSeaweedFS)
	w.start()
	w.bucket.Put("t1/batched", "t1/single", "t2/listed", "t2/untouched")
	// SeaweedFS gives write times in whole seconds, and doubt would keep the objects.
	written := time.Now().Truncate(time.Second)
	w.await("the next second", func() bool { return time.Since(written) > time.Second })
	overwriting := func(key string) fault { return beforeDeleteOf(key, func() { w.write(key, "other bytes") }) }

	w.inject(overwriting("t1/batched"))
	w.publish("file.deleted", `"file_id":"batched","key":"t1/batched"`)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "batched"), "t1/batched rewritten")

	w.inject(overwriting("t2/listed"))
	w.publish("tenant.deleted", `"tenant_id":"t2"`)
	w.wantKept(w.receipt(events.ReceiptTenantPurged, ""), "t2/listed rewritten")

	w.inject(withoutBatchDelete(overwriting("t1/single")))
	w.publish("file.deleted", `"file_id":"single","key":"t1/single"`)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "single"), "t1/single rewritten")

	w.wantKeys("t1/batched", "t1/single", "t2/listed")
	for _, key := range w.bucket.Keys() {
		w.wantContent(key, "other bytes")
	}
}

// This is a limit that the docs state. If MinIO comes to honour conditions, they can drop it.
func TestBytesWrittenUnderADeleteAreLostOnMinIO(t *testing.T) {
	w := newWorld(t)
	w.bucket.Put("t1/a")
	w.inject(beforeDeleteOf("t1/a", func() { w.write("t1/a", "other bytes") }))
	w.start()
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "a"))
	w.wantKeys()
}
