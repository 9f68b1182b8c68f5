package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
)

func TestASlowPurgeSparesTheDerivativesOfAKeyInUseAgain(t *testing.T) {
	t.Parallel()
	for reason, useAgain := range map[string]func(*world){
		"rewritten":  func(w *world) { w.bucket.Put("t1/a") },
		"referenced": func(w *world) { w.publish("file.created", `"file_id":"other","key":"t1/a"`) },
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Purge.MaxObjectsPerSecond = 1
			w.start()
			keys := numbered("t1/thumb%d", 9)
			w.bucket.Put(append(keys, "t1/a")...)
			tick()
			w.publish("file.deleted", `"file_id":"f1","key":"t1/a","derivatives":[{"key":"%s"}]`, strings.Join(keys, `"},{"key":"`))
			w.await("the purge has begun", func() bool { return !w.bucket.Has(keys[0]) })
			useAgain(w)
			w.awaitStatus("f1", "purged")
			if !w.bucket.Has("t1/a") || !w.bucket.Has(keys[8]) {
				t.Fatalf("the bucket holds only %q", w.bucket.Keys())
			}
			var left []string
			for _, key := range w.bucket.Keys() {
				left = append(left, key+" "+reason)
			}
			w.wantKept(w.receipt("file.purged", "f1"), left...)
		})
	}
}

// slowChecks is how many HEADs it takes runWithSlowChecks to outlast its lease.
const slowChecks = 40

// runWithSlowChecks purges what queue publishes, which must need slowChecks HEADs.
// It fails unless they are all asked again after the claim, under a standing lease.
func (w *world) runWithSlowChecks(queue func()) {
	w.t.Helper()
	w.cfg.Purge.Concurrency, w.cfg.Purge.Lease = 1, 4*time.Second
	w.start().stop()
	queue()
	var asked, lapsed atomic.Int64
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodHead {
			// The last answer before the claim makes them all stale, and asking again outlasts the lease.
			if n := asked.Add(1); n == slowChecks {
				time.Sleep(5100 * time.Millisecond)
			} else if n > slowChecks && n <= 2*slowChecks {
				time.Sleep(110 * time.Millisecond)
				var rows int64
				_ = w.db.Get(&rows, `SELECT count(*) FROM reaper.cleanups WHERE lease_until < now()`)
				lapsed.Add(rows)
			}
		}
		next.ServeHTTP(rw, r)
	})
	w.start()
	w.idle()
	if asked.Load() < 2*slowChecks || lapsed.Load() > 0 {
		w.t.Errorf("%d checks, and a lapsed lease was seen %d times", asked.Load(), lapsed.Load())
	}
}

func TestSlowChecksAfterTheClaimRenewTheLease(t *testing.T) {
	w := newWorld(t)
	w.runWithSlowChecks(func() { w.publishMany(slowChecks, "file.deleted", `"file_id":"f%[1]d","key":"t1/%[1]d"`) })
}

func TestManyChecksOfOneCleanupRenewTheLease(t *testing.T) {
	w := newWorld(t)
	keys := numbered("t1/out/%02d.ts", slowChecks)
	w.bucket.Put(keys...)
	tick()
	w.runWithSlowChecks(func() {
		w.publish("transcode.failed", `"file_id":"f1","attempt_id":"a1","outputs":[{"key":"%s"}]`, strings.Join(keys, `"},{"key":"`))
	})
	w.wantKeys()
}

func TestASlowPurgeListsAgain(t *testing.T) {
	t.Parallel()
	failTranscode := func(w *world) {
		w.publish("transcode.failed", `"file_id":"f1","attempt_id":"a1","started_at":%s,"outputs":[{"prefix":"t1/f1"}]`, stamp(-time.Minute))
	}
	deleteTenant := func(w *world) { w.publish("tenant.deleted", ``) }
	keys := numbered("t1/f1/%d.ts", 9)
	for name, c := range map[string]struct {
		doom    func(*world)
		rewrite bool
		// alone says that the rewritten key is all that stays.
		alone bool
	}{
		"outputs left alone": {failTranscode, false, false},
		"a rewritten output": {failTranscode, true, false},
		"a tenant is back":   {deleteTenant, true, true},
		"a rewritten leftover": {func(w *world) {
			w.want("true", `SELECT reaper.pin($1, 't1/f1/', '3s')`, w.bucket.Name)
			w.publish("file.deleted", `"file_id":"f1","key":"t1/a","derivatives":[{"prefix":"t1/f1"}]`)
		}, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Purge.MaxObjectsPerSecond = 1
			w.start()
			w.bucket.Put(keys...)
			tick()
			c.doom(w)
			w.await("the purge has begun", func() bool { return !w.bucket.Has(keys[0]) })
			if c.rewrite {
				w.bucket.Put(keys[7])
			}
			w.idle()
			switch {
			case !c.rewrite:
				w.wantKeys()
			case c.alone:
				w.wantKeys(keys[7])
			case !w.bucket.Has(keys[7]) || !w.bucket.Has(keys[8]):
				t.Errorf("the bucket holds only %q", w.bucket.Keys())
			}
		})
	}
}

func TestAFailedSecondListingDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.cfg.Purge.MaxObjectsPerSecond = 1
	w.start()
	keys := numbered("t1/f1/%d.ts", 8)
	w.bucket.Put(keys...)
	tick()
	w.publish("transcode.failed", `"file_id":"f1","attempt_id":"a1","started_at":%s,"outputs":[{"prefix":"t1/f1"}]`, stamp(-time.Minute))
	w.await("the purge has begun", func() bool { return !w.bucket.Has(keys[0]) })
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("list-type") {
			rw.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(rw, r)
	})
	w.awaitRows("storage_error", `SELECT reason FROM reaper.cleanups`)
	if !w.bucket.Has(keys[7]) {
		t.Errorf("the bucket holds only %q", w.bucket.Keys())
	}
}

func TestEachBucketIsCheckedJustBeforeItsRequest(t *testing.T) {
	w := newWorld(t)
	other := stacktest.Bucket(t)
	w.cfg.Buckets = append(w.cfg.Buckets, config.Bucket{Name: other.Name, Namespace: "{tenant}/", Versions: "keep"})
	w.start().stop()
	w.bucket.Put("t1/a")
	other.Put("t1/a")
	tick()
	w.publish("file.deleted", `"file_id":"f1","bucket":%q,"key":"t1/a"`, w.bucket.Name)
	w.publish("file.deleted", `"file_id":"f2","bucket":%q,"key":"t1/a"`, other.Name)
	var deletes atomic.Int64
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isDelete(r) && deletes.Add(1) == 1 {
			// Too late for the bucket that this request is for, but not for the other.
			w.bucket.Put("t1/a")
			other.Put("t1/a")
			time.Sleep(5100 * time.Millisecond)
		}
		next.ServeHTTP(rw, r)
	})
	w.start()
	w.idle()
	if w.bucket.Has("t1/a") == other.Has("t1/a") {
		t.Errorf("want the key in one bucket: they hold %q and %q", w.bucket.Keys(), other.Keys())
	}
}

func TestDeletesThatGoOneByOneAreCheckedOnTheWay(t *testing.T) {
	t.Parallel()
	for name, rewrite := range map[string]bool{"rewritten": true, "left alone": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Purge.Concurrency = 1
			keys := numbered("t1/thumb%02d", 32)
			w.bucket.Put(append(keys, "t1/a")...)
			tick()
			w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.URL.Query().Has("delete") {
					rw.WriteHeader(http.StatusNotImplemented)
					return
				} else if isDelete(r) {
					time.Sleep(250 * time.Millisecond)
				}
				next.ServeHTTP(rw, r)
			})
			w.start()
			w.publish("file.deleted", `"file_id":"f1","key":"t1/a","derivatives":[{"key":"%s"}]`, strings.Join(keys, `"},{"key":"`))
			w.await("the purge has begun", func() bool { return !w.bucket.Has(keys[0]) })
			if rewrite {
				w.bucket.Put("t1/a")
			}
			w.awaitStatus("f1", "purged")
			left, r := w.bucket.Keys(), w.receipt("file.purged", "f1")
			if w.bucket.Has(keys[31]) != rewrite || r.KeptCount != len(left) || int(r.ObjectsDeleted)+len(left) != len(keys)+1 {
				t.Errorf("the bucket holds %q; the receipt says %d deleted and %d kept", left, r.ObjectsDeleted, r.KeptCount)
			}
		})
	}
}

func TestRoundsGrowAgainAfterOneSlowDelete(t *testing.T) {
	w := newWorld(t)
	w.cfg.Purge.Concurrency = 1
	keys := numbered("t1/thumb%02d", 64)
	w.bucket.Put(keys...)
	tick()
	var batches, singles atomic.Int64
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case r.URL.Query().Has("delete") && batches.Add(1) == 1:
			// A reply that names no key sends them all one by one.
			_, _ = rw.Write([]byte(`<DeleteResult></DeleteResult>`))
			return
		case r.Method == http.MethodDelete && singles.Add(1) == 1:
			time.Sleep(1100 * time.Millisecond)
		}
		next.ServeHTTP(rw, r)
	})
	w.start()
	w.publish("file.deleted", `"file_id":"f1","key":"t1/a","derivatives":[{"key":"%s"}]`, strings.Join(keys, `"},{"key":"`))
	w.awaitStatus("f1", "purged")
	w.wantKeys()
	if singles.Load() != 1 || batches.Load() > 10 {
		t.Errorf("%d keys took %d single deletes and %d batches", len(keys), singles.Load(), batches.Load())
	}
}
