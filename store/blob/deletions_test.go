package blob_test

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store/blob"
)

func TestOverloadStopsFurtherDeletes(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	// Three requests each. A leading space keeps a key out of a batch.
	for _, keys := range [][]string{numbered(" k", 3), numbered("k", 3000), append(numbered("k", 1), " a", " b")} {
		for status, want := range map[int]int32{429: 1, 500: 1, 503: 1, 403: 3} {
			var requests atomic.Int32
			endpoint := stacktest.Proxy(t, b.Endpoint, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
				requests.Add(1)
				refuse(status, "Refused")(w, r, nil)
			})
			s := connect(t, b, endpoint, b.Name, blob.NewLimiter(1))
			for i, err := range s.Delete(t.Context(), noHurry, targets(keys...)) {
				if e := failure(t, err); e.Status != status || e.Key != keys[i] || e.Unanswered {
					t.Fatalf("after a %d, %q has %+v", status, keys[i], *e)
				}
			}
			if n := requests.Load(); n != want {
				t.Errorf("%d keys and status %d: %d requests, want %d", len(keys), status, n, want)
			}
		}
	}
}

func TestADeleteDoesNotWaitForASlotPastSendBy(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	b.Put("a", "b ")
	arrived := make(chan struct{})
	release := make(chan struct{})
	limit := blob.NewLimiter(1)
	hold := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		close(arrived)
		<-release
		next.ServeHTTP(w, r)
	}
	s := connect(t, b, stacktest.Proxy(t, b.Endpoint, only(http.MethodGet, hold)), b.Name, limit)
	cfg := blob.InfraiConfig{Endpoint: new(infraiServer).start(t).url, APIKey: infraiKey}
	infrai, err := blob.NewInfrai(cfg, infraiBucket, limit)
	must(t, err)
	checked := make(chan error)
	go func() { checked <- s.Check(t.Context()) }()
	<-arrived
	for _, store := range []blob.Store{s, infrai} {
		for _, key := range []string{"a", "b "} {
			err := store.Delete(t.Context(), time.Now().Add(10*time.Millisecond), targets(key))[0]
			if !errors.Is(err, blob.ErrUnsent) {
				t.Errorf("%T, key %q: got %v", store, key, err)
			}
		}
	}
	close(release)
	must(t, <-checked)
	wantKeys(t, b, "a", "b ")

	// The second batch would have to wait for the first.
	errs := s.Delete(t.Context(), time.Now(), targets(append(numbered("k", 1000), "a")...))
	must(t, errs[:1000]...)
	if !errors.Is(errs[1000], blob.ErrUnsent) {
		t.Errorf("the second batch got %v", errs[1000])
	}
}

func TestRequestsQueuedBehindHungOnesAreNotSent(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	hang := func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		requests.Add(1)
		_ = shape(r) // the server notices a closed connection only after the body
		<-r.Context().Done()
	}
	stores := []blob.Store{proxied(t, stacktest.Bucket(t), hang), new(infraiServer).start(t).behind(t, hang)}
	const each, slots = 10, 4
	results := make(chan error, len(stores)*each)
	for _, s := range stores {
		for range each {
			go func() { results <- s.Delete(t.Context(), noHurry, targets("a"))[0] }()
		}
	}
	var unanswered int32
	for range cap(results) {
		e := failure(t, <-results)
		if e.Unanswered {
			unanswered++
		}
		if !strings.Contains(e.Message, "not answer") {
			t.Errorf("got %v", e)
		}
	}
	if want := int32(len(stores) * slots); unanswered != want || requests.Load() != want {
		t.Errorf("%d requests, %d of them unanswered; want %d", requests.Load(), unanswered, want)
	}
}
