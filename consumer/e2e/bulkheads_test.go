package e2e

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
)

// hung counts the requests that got no answer, and those of them that Reaper has given up.
type hung struct{ begun, givenUp atomic.Int64 }

func (w *world) hangRequests(chosen func(*http.Request) bool) *hung {
	var h hung
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if !chosen(r) {
			next.ServeHTTP(rw, r)
			return
		}
		h.begun.Add(1)
		_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice a client that leaves
		<-r.Context().Done()
		h.givenUp.Add(1)
	})
	return &h
}

const failedCleanups = `SELECT count(*) FROM reaper.cleanups WHERE reason = 'storage_error' AND detail <> ''`

func TestBucketThatNeverAnswersHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	dead := stacktest.Bucket(t).Name
	w.cfg.Buckets = append(w.cfg.Buckets, config.Bucket{Name: dead, Namespace: "{tenant}/", Versions: "keep"})
	w.bucket.Put("t1/free")
	w.start()
	h := w.hangRequests(func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/"+dead+"/") })
	// One at a time, so that each can take a worker of its own.
	for _, file := range numbered("hung%d", 6) {
		w.publish("file.deleted", `"file_id":%q,"bucket":%q,"key":"t1/%[1]s"`, file, dead)
		w.awaitStatus(file, "soft_deleted")
	}
	w.await("a request hangs", func() bool { return h.begun.Load() > 0 })

	before := h.givenUp.Load()
	w.publish("file.deleted", `"file_id":"free","bucket":%q,"key":"t1/free"`, w.bucket.Name)
	w.awaitStatus("free", "purged")
	// The service's check of its buckets at the start may hang too.
	if n := h.givenUp.Load() - before; n > 6+1 {
		t.Errorf("it waited for %d requests to time out, more than one for each deletion", n)
	}
	w.wantKeys()
	w.awaitRows("6", failedCleanups)
}

func TestTenantWhoseRequestsHangHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	w.must(ensureStreams(w))
	w.bucket.Put("t2/free")
	h := w.hangRequests(func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/t1/") })
	w.publishMany(100, "file.deleted", `"file_id":%[1]d,"key":"t1/%[1]d"`)
	w.start()
	const slots = 8 // a bucket's first limit
	w.await("requests hang", func() bool { return h.begun.Load() >= slots/2 })

	w.publish("file.deleted", `"tenant_id":"t2","file_id":"free","key":"t2/free"`)
	w.awaitStatus("free", "purged")
	if n := h.givenUp.Load(); n > 2*slots {
		t.Errorf("it waited for %d requests to time out, with %d slots", n, slots)
	}
	w.wantKeys()
	w.awaitRows("100", failedCleanups)
}

const slowClaims = `SELECT count(*) FROM reaper.cleanups WHERE reason <> '' AND detail LIKE '%its claim took longer%'`

func TestSlowClaimIsSplitFromItsBatchAndShowsWhy(t *testing.T) {
	w := newWorld(t)
	w.start().stop()
	w.duringClaim("slow", `PERFORM pg_sleep(5.5)`)
	w.bucket.Put("t1/slow", "t1/neighbour")
	// With this many keys, one split leaves it alone in its batch.
	w.publish("file.deleted", `"file_id":"slow","key":"t1/slow","derivatives":%s`,
		keyList(numbered("t1/slow.%d", 200)))
	w.publish("file.deleted", `"file_id":"neighbour","key":"t1/neighbour"`)
	w.start()
	w.awaitStatus("neighbour", "purged")
	w.awaitRows("1", slowClaims)
	w.want("soft_deleted", statusOf, "slow")
	w.wantKeys("t1/slow")
}

func TestSeveralSlowClaimsHoldUpNoOtherTenant(t *testing.T) {
	w := newWorld(t)
	w.start().stop()
	w.duringClaim("slow%", `PERFORM pg_sleep(5.5)`)
	w.bucket.Put("t2/free")
	// With this many keys, each is a batch of its own.
	for _, file := range numbered("slow%d", 6) {
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%[1]s","derivatives":%s`,
			file, keyList(numbered("t1/"+file+".%d", 1000)))
	}
	w.start()
	w.awaitBlocked("PgSleep")

	w.publish("file.deleted", `"tenant_id":"t2","file_id":"free","key":"t2/free"`)
	w.awaitStatus("free", "purged")
	w.want("true", `SELECT max(attempts) <= 2 FROM reaper.cleanups`)
	w.wantKeys()
	w.awaitRows("6", slowClaims)
}
