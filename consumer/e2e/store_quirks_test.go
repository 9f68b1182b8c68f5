package e2e

import (
	"net/http"
	"testing"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
)

const deleteVideo = `"file_id":"42","key":%q,"derivatives":[{"prefix":"t1/v/42/"}]`

// MinIO lists nothing under a/b/ while an object a/b exists.
func TestSegmentsThatAFilesOwnObjectsHideAreDeleted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ key, hider string }{
		"its key is the prefix's name":  {"t1/v/42", "t1/v/42"},
		"its key is above the prefix":   {"t1/v", "t1/v"},
		"a segment has a folder's name": {"t1/source", "t1/v/42/hd"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.bucket.Put("t1/v/42/hd/0.ts", "t1/v/42/1.ts")
			w.bucket.Put(c.hider)
			w.bucket.Put(c.key)
			w.start()
			w.publish("file.deleted", deleteVideo, c.key)
			r := w.receipt(events.ReceiptFilePurged, "42")
			if r.Recoverable || w.bucket.Has("t1/v/42/hd/0.ts") || w.bucket.Has("t1/v/42/1.ts") {
				t.Fatalf("the bucket lists %q after %+v", w.bucket.Keys(), r.Outcome)
			}
			w.wantKeys()
			w.explain(verified(aboutFile("42")), handlers.Gone)
		})
	}
}

func TestSegmentsThatAnotherObjectHidesAreNotReportedGone(t *testing.T) {
	w := newWorld(t)
	w.bucket.Put("t1/source", "t1/v/42/0.ts")
	w.bucket.Put("t1/v/42")
	w.start()
	w.publish("file.deleted", deleteVideo, "t1/source")
	if r := w.receipt(events.ReceiptFilePurged, "42"); !r.Recoverable {
		t.Errorf("got %+v", r.Outcome)
	}
	w.wantNotGone(aboutFile("42"), "t1/v/42/0.ts")
	w.wantNotGone(verified(aboutFile("42")), "t1/v/42/0.ts")
	w.wantContent("t1/v/42", "t1/v/42")
}

func TestObjectAboveAPrefixHidesNothingOfIt(t *testing.T) {
	w := newWorld(t)
	w.bucket.Put("t1/source", "t1/v/42/0.ts")
	w.bucket.Put("t1/v")
	w.start()
	w.publish("file.deleted", deleteVideo, "t1/source")
	if r := w.receipt(events.ReceiptFilePurged, "42"); r.Recoverable || w.bucket.Has("t1/v/42/0.ts") {
		t.Errorf("got %+v", r.Outcome)
	}
	w.wantKeys("t1/v")
}

func TestUploadThatIsGoneFinishesWhereTheStoreSaysNoSuchKey(t *testing.T) {
	t.Parallel()
	for name, gone := range map[string]func(*http.Request) bool{
		"from the start": func(*http.Request) bool { return true },
		"by its abort":   isDelete,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			id := w.bucket.StartMultipart("t1/doc", 0)
			w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.URL.Query().Has("uploadId") && gone(r) {
					answerError(rw, http.StatusNotFound, "NoSuchKey")
					return
				}
				next.ServeHTTP(rw, r)
			})
			w.start()
			w.publish("upload.abandoned", `"upload_id":"u","key":"t1/doc","multipart_id":%q`, id)
			w.wantKept(w.receipt(events.ReceiptUploadCleaned, ""))
			w.idle()
		})
	}
}

// An object that is encrypted with a customer's key answers HEAD with 400.
func TestListingDecidesWhereHeadIsRefused(t *testing.T) {
	w := newWorld(t)
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodHead && r.URL.Path != "/"+w.bucket.Name+"/" {
			rw.WriteHeader(http.StatusBadRequest)
			return
		}
		next.ServeHTTP(rw, r)
	})
	w.bucket.Put("t1/old", "t1/absent.bak")
	deleted := stamp(0)
	tick()
	w.bucket.Put("t1/new")
	w.start()
	for _, file := range []string{"old", "new", "absent"} {
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%[1]s","time":%s`, file, deleted)
	}
	w.wantKept(w.receipt(events.ReceiptFilePurged, "old"))
	w.wantKept(w.receipt(events.ReceiptFilePurged, "new"), "t1/new rewritten")
	w.wantKept(w.receipt(events.ReceiptFilePurged, "absent"))
	w.wantKeys("t1/new", "t1/absent.bak")
}
