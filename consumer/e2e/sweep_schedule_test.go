package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/store"
)

func TestScheduledSweepRunsInOneProcess(t *testing.T) {
	w := sweepWorld(t, "t1/live")
	w.cfg.Buckets[0].Sweep = config.Sweep{Every: time.Hour, Apply: true, MaxShare: 0.5}
	w.bucket.Put("t1/live", "t1/orphan")
	var sweeps atomic.Int32
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("uploads") {
			sweeps.Add(1)
		}
		next.ServeHTTP(rw, r)
	})
	w.launch()
	w.start()
	w.awaitRows("true", `SELECT last_run IS NOT NULL FROM reaper.sweeps`)
	w.start()
	w.idle()
	w.wantKeys("t1/live")
	if n := sweeps.Load(); n != 1 {
		t.Errorf("%d sweeps ran", n)
	}
}

func TestScheduledSweepRepeatsAndOnlyReportsUnlessApplied(t *testing.T) {
	w := sweepWorld(t)
	w.cfg.Buckets[0].Sweep = config.Sweep{Every: time.Second, MaxShare: 1}
	w.bucket.Put("t1/orphan")
	w.start()
	w.awaitRows("true", `SELECT last_run IS NOT NULL FROM reaper.sweeps`)
	w.awaitRows("true", `SELECT last_run > $1 FROM reaper.sweeps`, w.text(`SELECT last_run FROM reaper.sweeps`))
	w.want("0", `SELECT count(*) FROM reaper.items`)
}

func TestSweepLeaseOutlivesNoHolder(t *testing.T) {
	w := sweepWorld(t)
	db, err := store.Open(w.cfg.Database.URL, 2)
	w.must(err)
	defer db.Close()
	take := func(want bool) *store.SweepLease {
		t.Helper()
		lease, err := db.LeaseSweep(t.Context(), "media", time.Hour, time.Hour)
		if w.must(err); (lease != nil) != want {
			t.Fatalf("got the lease %v, want one: %t", lease, want)
		}
		return lease
	}
	const expire = `UPDATE reaper.sweeps SET lease_until = now()`
	first := take(true)
	w.db.MustExec(expire)
	w.must(first.Renew(t.Context()))
	take(false)

	w.db.MustExec(expire)
	second := take(true)
	if first.Renew(t.Context()) == nil {
		t.Error("a lease that was taken over was renewed")
	}
	w.must(first.Finish(t.Context()))
	w.must(second.Release(t.Context(), 0))
	w.must(take(true).Finish(t.Context()))
	take(false)
}
