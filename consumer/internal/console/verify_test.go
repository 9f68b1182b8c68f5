package console

import (
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
)

func TestVerifyShowsWhatEachKindOfBucketHolds(t *testing.T) {
	t.Parallel()
	versioned, locked := stacktest.Bucket(t, stacktest.Versioned), stacktest.Bucket(t, stacktest.Locked)
	s := newSite(t, addBucket(versioned), addBucket(locked), func(c *config.Config) { c.Buckets[2].Versions = "erase" }).start()
	buckets := map[string]*stacktest.TestBucket{"plain": s.bucket, "versioned": versioned, "locked": locked}
	for _, b := range buckets {
		b.Put("t1/a")
	}
	mode, until := minio.Governance, time.Now().Add(time.Hour)
	must(t, locked.Client.PutObjectRetention(t.Context(), locked.Name, "t1/a",
		minio.PutObjectRetentionOptions{Mode: &mode, RetainUntilDate: &until}))
	for file, b := range buckets {
		s.publish("file.deleted", event{"tenant_id": "t1", "file_id": file, "bucket": b.Name, "key": "t1/a", "grace": "0s"})
	}
	s.awaitCount(2, `reaper.file_status WHERE status = 'purged'`)
	s.awaitCount(1, `reaper.cleanups WHERE reason = 'object_lock'`)

	verify := func(text string) answer { return s.get(s.find(text).link("Verify in storage")) }
	verify("plain").expect(200, "Gone", "In storage now: nothing")
	verify("versioned").expect(200, "Not entirely gone", "In storage now:", "version").without(green)
	verify("locked").expect(200, "Not gone yet", "object_lock", "In storage now: 1 object").without(green)
	verify("t1").expect(200, s.bucket.Name+" all of t1/ nothing", versioned.Name, "version", locked.Name, "1 object")

	s.bucket.Put("t1/a")
	verify("plain").expect(200, "Not entirely gone", "In storage now: 1 object", "still stored").without(green, `class="tag deleted"`)
}
