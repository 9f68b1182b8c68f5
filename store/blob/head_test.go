package blob_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store/blob"
)

// encrypted answers as storage does for objects under a customer's key.
var encrypted = only(http.MethodHead, always(http.StatusBadRequest, ""))

func TestAListingAnswersARefusedHead(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	b.Put("a", "ab", "bc")
	s := proxied(t, b, encrypted)
	o, found, err := s.Head(t.Context(), "a")
	must(t, err)
	if !found || o.Size != 1 || o.Resolution == 0 || o.ETag != seen(t, direct(t, b), "a").ETag {
		t.Errorf("got %+v, %v", o, found)
	}
	if _, found, err := s.Head(t.Context(), "b"); found || err != nil {
		t.Errorf("a missing key: %v, %v", found, err)
	}
	if _, _, err := proxied(t, b, refuse(400, "ExpiredToken")).Head(t.Context(), "a"); err == nil {
		t.Error("the listing was refused too, and that gave no error")
	}
}

func TestLocksAreReadWhereHeadIsRefused(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t, stacktest.Locked)
	b.Put("free", "held", "retained")
	until := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	hold := minio.PutObjectLegalHoldOptions{Status: new(minio.LegalHoldEnabled)}
	retain := minio.PutObjectRetentionOptions{Mode: new(minio.Governance), RetainUntilDate: &until}
	must(t, b.Client.PutObjectLegalHold(t.Context(), b.Name, "held", hold))
	must(t, b.Client.PutObjectRetention(t.Context(), b.Name, "retained", retain))
	s := proxied(t, b, encrypted)
	for _, o := range append(versions(t, s, ""), blob.Object{Key: "missing"}) {
		lock, err := s.Lock(t.Context(), blob.Target{Key: o.Key, VersionID: o.VersionID})
		if err != nil || lock.LegalHold != (o.Key == "held") || lock.Until.Equal(until) != (o.Key == "retained") {
			t.Errorf("%s: got %+v, %v", o.Key, lock, err)
		}
	}

	plain := stacktest.Bucket(t)
	plain.Put("a")
	endpoint := stacktest.Proxy(t, plain.Endpoint, encrypted)
	for bucket, exists := range map[string]bool{plain.Name: true, "no-such-bucket": false} {
		lock, err := connect(t, plain, endpoint, bucket, blob.NewLimiter(1)).Lock(t.Context(), blob.Target{Key: "a"})
		if (err == nil) != exists || lock != (blob.Lock{}) {
			t.Errorf("bucket %s: got %+v, %v", bucket, lock, err)
		}
	}
}

func TestAWeakETagHasTheSameSpelling(t *testing.T) {
	t.Parallel()
	s := proxied(t, stacktest.Bucket(t), func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("ETag", `W/"abc"`)
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	})
	if got := seen(t, s, "a").ETag; got != "abc" {
		t.Errorf("got %s", got)
	}
}
