package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/handlers"
)

func (w *world) openUploads() []string {
	w.t.Helper()
	var keys []string
	for u := range w.bucket.Client.ListIncompleteUploads(w.t.Context(), w.bucket.Name, "", true) {
		w.must(u.Err)
		// Some releases of MinIO list every bucket's uploads.
		if _, err := (minio.Core{Client: w.bucket.Client}).ListObjectParts(w.t.Context(), w.bucket.Name, u.Key, u.UploadID, 0, 1); err == nil {
			keys = append(keys, u.Key)
		} else if minio.ToErrorResponse(err).Code != "NoSuchUpload" {
			w.t.Fatal(err)
		}
	}
	slices.Sort(keys)
	return keys
}

func TestUploadSweep(t *testing.T) {
	w := sweepWorld(t)
	w.cfg.Retention.OrphanAge = 3 * time.Second
	w.bucket.Put("t1/forgotten")
	for key, parts := range map[string]int{"t1/forgotten": 2, "t1/empty": 0, "t1/open": 1, "t2/held": 1, "foreign": 1} {
		w.bucket.StartMultipart(key, parts)
	}
	slow := w.bucket.StartMultipart("t1/slow", 1)
	w.start()
	w.publish("file.created", `"file_id":"1","key":"t1/forgotten"`)
	w.publish("upload.started", `"upload_id":"u","key":"t1/open","staging_key":"t1/staged","reserved_bytes":1`)
	w.publish("hold.placed", `"tenant_id":"t2","hold_id":"h"`)
	w.applied()

	operator := w.operator()
	sweep := func(request handlers.Sweep) handlers.SweepResult {
		request.Bucket = w.bucket.Name
		r, err := operator.SweepUploads(t.Context(), request)
		w.must(err)
		return r
	}
	if r := sweep(handlers.Sweep{Age: time.Hour, Apply: true}); r.Scanned < 6 || r.Candidates != 0 {
		t.Fatalf("got %+v", r)
	}
	w.await("the uploads are old", func() bool { return sweep(handlers.Sweep{}).Candidates == 4 })
	if r := sweep(handlers.Sweep{Prefix: "t2/"}); r.Candidates != 1 {
		t.Fatalf("got %+v", r)
	}
	w.want("0", `SELECT count(*) FROM reaper.cleanups`)

	_, err := minio.Core{Client: w.bucket.Client}.PutObjectPart(t.Context(), w.bucket.Name, "t1/slow", slow, 2, strings.NewReader("x"), 1, minio.PutObjectPartOptions{})
	w.must(err)
	if r := sweep(handlers.Sweep{Apply: true}); fmt.Sprint(r.Candidates, r.Recorded, r.LeftAlone.Count) != "3 3 1" {
		t.Fatalf("got %+v", r)
	}
	w.awaitRows("hold", `SELECT reason FROM reaper.cleanups`)
	if got := w.openUploads(); !slices.Equal(got, []string{"foreign", "t1/open", "t1/slow", "t2/held"}) {
		t.Errorf("still open: %q", got)
	}
	w.wantKeys("t1/forgotten")
	if r := sweep(handlers.Sweep{Prefix: "t2/"}); r.Candidates != 0 {
		t.Errorf("an upload that has a cleanup was found again: %+v", r)
	}
}
