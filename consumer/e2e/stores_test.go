package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
)

func TestOneEventSpansTwoStores(t *testing.T) {
	w := newWorld(t)
	second, err := devstack.StartMinIO(t.Context(), t.TempDir())
	w.must(err)
	t.Cleanup(second.Stop)
	if second.SecretKey == w.bucket.SecretKey {
		t.Fatal("the stores must refuse each other's credentials")
	}
	w.must(second.CreateBucket(t.Context(), "archive"))
	client, err := second.Client()
	w.must(err)
	for _, key := range []string{"t1/a.raw", "t1/hls/a/1.ts", "t1/b", "t1/a"} {
		_, err := client.PutObject(t.Context(), "archive", key, strings.NewReader("x"), 1, minio.PutObjectOptions{})
		w.must(err)
	}
	w.bucket.Put("t1/a", "t1/a.raw")
	archive := config.DefaultBucket("archive")
	archive.S3 = config.BucketS3{Endpoint: second.Endpoint, AccessKey: second.AccessKey, SecretKey: second.SecretKey}
	w.cfg.Buckets = append(w.cfg.Buckets, archive)
	w.cfg.Purge.Concurrency = 2
	w.start()
	w.doctor().has("bucket/connection ok", "").has("bucket archive/connection ok", "").
		has("clocks/host_storage", "the storage of bucket archive")

	w.publish("file.deleted", `"file_id":"a","bucket":%q,"key":"t1/a",
		"derivatives":[{"bucket":"archive","key":"t1/a.raw"},{"bucket":"archive","prefix":"t1/hls/a/"}]`, w.bucket.Name)
	if r := w.receipt("file.purged", "a"); r.ObjectsDeleted != 3 || r.Recoverable {
		t.Errorf("the receipt says %+v", r.Outcome)
	}
	w.wantKeys("t1/a.raw")
	w.explain(verified(aboutFile("a")), handlers.Gone)

	// The first store takes all of its slots and answers no HEAD.
	var held atomic.Int32
	release := make(chan struct{})
	defer close(release)
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodHead {
			held.Add(1)
			<-release
		}
		next.ServeHTTP(rw, r)
	})
	w.publishMany(20, "file.deleted", `"file_id":"slow%[1]d","key":"t1/slow%[1]d","bucket":"`+w.bucket.Name+`"`)
	w.await("the first store's slots are taken", func() bool { return held.Load() >= 2 })
	w.publish("file.deleted", `"file_id":"b","bucket":"archive","key":"t1/b"`)
	w.awaitStatus("b", "purged")

	var left []string
	for object := range client.ListObjectsIter(t.Context(), "archive", minio.ListObjectsOptions{Recursive: true}) {
		w.must(object.Err)
		left = append(left, object.Key)
	}
	if strings.Join(left, " ") != "t1/a" {
		t.Errorf("the second store holds %q", left)
	}
}

func TestSoftDeleteIsNeverCalledGone(t *testing.T) {
	w := newWorld(t)
	w.cfg.Buckets[0].SoftDelete = config.On
	w.bucket.Put("t1/a")
	w.start()
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	if !w.receipt("file.purged", "a").Recoverable {
		t.Error("the receipt says that nothing can be recovered")
	}
	w.wantKeys()
	w.explain(aboutFile("a"), handlers.Remains)
	w.explain(verified(aboutFile("a")), handlers.Remains)
	w.explain(verified(handlers.Question{Tenant: "t1"}), handlers.Remains)
	w.doctor().has("bucket/delete warning", "soft delete")

	w.cfg.Buckets[0].SoftDelete = config.Off
	w.explain(verified(aboutFile("a")), handlers.Gone)
	w.doctor().has("bucket/delete ok", "for good")
}
