package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/events"
)

// throttled answers deletes with 429 for a second after it has passed on so many.
func throttled(after int, passed *atomic.Int64) fault {
	var mu sync.Mutex
	var busyUntil time.Time
	admit := func() bool {
		mu.Lock()
		defer mu.Unlock()
		if time.Now().Before(busyUntil) {
			return false
		}
		if passed.Add(1)%int64(after) == 0 {
			busyUntil = time.Now().Add(time.Second)
		}
		return true
	}
	return func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isDelete(r) && !admit() {
			answerError(rw, http.StatusTooManyRequests, "SlowDown")
			return
		}
		next.ServeHTTP(rw, r)
	}
}

// losingAnswers has storage carry out the deletes of a key, and a gateway report a timeout.
func losingAnswers(key string) fault {
	return func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if asksToDelete(r, key) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			rw.WriteHeader(http.StatusGatewayTimeout)
			return
		}
		next.ServeHTTP(rw, r)
	}
}

func (w *world) wantDeleted(r events.ReceiptData, objects int64) {
	w.t.Helper()
	if r.ObjectsDeleted != objects {
		w.t.Fatalf("the receipt counts %d objects, want %d", r.ObjectsDeleted, objects)
	}
}

func TestThrottledPurgeGoesOnWhereItStopped(t *testing.T) {
	t.Parallel()
	segments := numbered("t1/hls/a/%d.ts", 120)
	for name, derivatives := range map[string]string{"keys": keyList(segments), "prefix": `[{"prefix":"t1/hls/a"}]`} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.bucket.Put(segments...)
			w.bucket.Put("t1/a")
			var passed atomic.Int64
			w.inject(withoutBatchDelete(throttled(35, &passed)))
			w.start()
			w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":%s`, derivatives)
			w.wantDeleted(w.receipt(events.ReceiptFilePurged, "a"), 121)
			w.wantKeys()
			if passed.Load() != 121 {
				t.Errorf("storage took %d deletes for 121 objects", passed.Load())
			}
		})
	}
}

func TestPurgeOfManyBatchesFinishesThoughEveryFourthFails(t *testing.T) {
	w := newWorld(t)
	w.start()
	// Outputs are deleted and counted without a look, so only some need to be stored.
	for outputs := range slices.Chunk(numbered("t1/hls/a/%d.ts", 5000), 1000) {
		w.bucket.Put(outputs[0], outputs[999])
		w.publish("transcode.completed", `"file_id":"a","attempt_id":%q,"outputs":%s`, outputs[0], keyList(outputs))
	}
	w.bucket.Put("t1/a")
	w.applied()
	var batches atomic.Int64
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isDelete(r) && batches.Add(1)%4 == 0 {
			answerError(rw, http.StatusServiceUnavailable, "SlowDown")
			return
		}
		next.ServeHTTP(rw, r)
	})
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.wantDeleted(w.receipt(events.ReceiptFilePurged, "a"), 5001)
	w.wantKeys()
	if batches.Load() < 4 {
		t.Errorf("none of the %d batches failed", batches.Load())
	}
}

func TestObjectWhoseDeleteLostItsAnswerIsCountedOnce(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"t1/a", "t1/a.thumb"} {
		t.Run(lost, func(t *testing.T) {
			w := newWorld(t)
			w.bucket.Put("t1/a", "t1/a.thumb")
			w.inject(losingAnswers(lost))
			w.start()
			w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"key":"t1/a.thumb"}]`)
			w.await("the object is deleted", func() bool { return !w.bucket.Has(lost) })
			w.inject(nil)
			w.wantDeleted(w.receipt(events.ReceiptFilePurged, "a"), 2)
			w.wantKeys()
		})
	}
}

func TestReceiptDoesNotKeepWhatAnEarlierAttemptDeleted(t *testing.T) {
	t.Parallel()
	refusePrimary := refuse(func(r *http.Request) bool { return asksToDelete(r, "t1/a") })
	for name, c := range map[string]struct {
		derivative string
		fault      fault
	}{
		"a key":                     {`{"key":"t1/hls/a/0.ts"}`, refusePrimary},
		"a prefix":                  {`{"prefix":"t1/hls/a"}`, refusePrimary},
		"a key, its answer lost":    {`{"key":"t1/hls/a/0.ts"}`, losingAnswers("t1/hls/a/0.ts")},
		"a prefix, its answer lost": {`{"prefix":"t1/hls/a"}`, losingAnswers("t1/hls/a/0.ts")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.bucket.Put("t1/a", "t1/hls/a/0.ts")
			// The key is written again while the first attempt deletes its derivative.
			rewrite := beforeDeleteOf("t1/hls/a/0.ts", func() { w.write("t1/a", "new") })
			w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
				failing := func(rw http.ResponseWriter, r *http.Request) { c.fault(rw, r, next) }
				rewrite(rw, r, http.HandlerFunc(failing))
			})
			w.start()
			w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[%s]`, c.derivative)
			w.wantKept(w.receipt(events.ReceiptFilePurged, "a"), "t1/a rewritten")
			w.wantKeys("t1/a")
		})
	}
}

func TestInterruptedErasureNeverUncoversAnOlderVersion(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		key    string
		marker bool
	}{
		"its key":                {key: "t1/a"},
		"under its prefix":       {key: "t1/hls/a/0.ts"},
		"behind a delete marker": {key: "t1/a", marker: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stacktest.Versioned)
			w.cfg.Buckets[0].Versions = "erase"
			var versions []string
			for i := range 3 {
				versions = append(versions, w.write(c.key, fmt.Sprint("version ", i)))
			}
			if c.marker {
				w.must(w.bucket.Client.RemoveObject(t.Context(), w.bucket.Name, c.key, minio.RemoveObjectOptions{}))
			}
			w.inject(withoutBatchDelete(refuse(func(r *http.Request) bool {
				return isDelete(r) && r.URL.Query().Get("versionId") == versions[0]
			})))
			w.start()
			w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"prefix":"t1/hls/a"}]`)
			w.awaitWait("a", "storage_error")
			if c.marker {
				w.wantKeys()
			} else {
				w.wantContent(c.key, "version 2")
			}

			w.inject(nil)
			w.wantDeleted(w.receipt(events.ReceiptFilePurged, "a"), 3)
			if left := w.versions(); len(left) > 0 {
				t.Errorf("left: %q", left)
			}
		})
	}
}

func TestListedObjectWhoseDeleteLostItsAnswerIsCountedOnce(t *testing.T) {
	w := newWorld(t)
	w.bucket.Put("t1/a", "t1/hls/a/0.ts")
	w.inject(losingAnswers("t1/hls/a/0.ts"))
	w.start()
	w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"prefix":"t1/hls/a"}]`)
	w.wantDeleted(w.receipt(events.ReceiptFilePurged, "a"), 2)
}
