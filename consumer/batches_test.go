package consumer

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
)

// held runs a batch of some length, and returns for how long it kept its worker.
func held(slow *batches, length time.Duration, result error) time.Duration {
	began := time.Now()
	slow.run(func() error {
		time.Sleep(length)
		return result
	})
	return time.Since(began)
}

func TestABatchKeepsItsWorkerUntilItEndsOrIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group errgroup.Group
		slow := newBatches(&group, false)
		for _, length := range []time.Duration{0, slowAfter - 1, slowAfter + 1, time.Hour} {
			if got, want := held(slow, length, nil), min(length, slowAfter); got != want {
				t.Errorf("a batch of %s kept its worker for %s, want %s", length, got, want)
			}
		}
		if err := group.Wait(); err != nil {
			t.Error(err)
		}
	})
}

func TestSlowBatchesAreBoundedAndFreeTheirPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group errgroup.Group
		slow := newBatches(&group, false)
		began := time.Now()
		for i := range maxDetached {
			if got := held(slow, time.Hour, nil); got != slowAfter {
				t.Errorf("slow batch %d kept its worker for %s", i, got)
			}
		}
		if got := held(slow, time.Minute, nil); got != time.Minute {
			t.Errorf("with no place free, a batch of a minute kept its worker for %s", got)
		}
		held(slow, 2*time.Hour, nil)
		if got := time.Since(began); got != time.Hour {
			t.Errorf("the worker was freed after %s, want when the first slow batch ended", got)
		}
		if err := group.Wait(); err != nil || len(slow.places) > 0 {
			t.Errorf("in the end %d places are taken, and the error is %v", len(slow.places), err)
		}
	})
}

func TestASlowBatchIsWaitedForAndItsErrorIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group errgroup.Group
		gone := errors.New("the schema is gone")
		began := time.Now()
		held(newBatches(&group, false), time.Minute, gone)
		if err := group.Wait(); !errors.Is(err, gone) || time.Since(began) != time.Minute {
			t.Errorf("after %s the group ended with %v", time.Since(began), err)
		}
	})
}

func TestBatchesOverlapOnlyJustAfterAQuickOne(t *testing.T) {
	for name, c := range map[string]struct {
		overlap      bool
		before, idle time.Duration
		want         time.Duration
	}{
		"after a quick batch":        {true, quickBatch - 1, quickBatch - 1, 0},
		"after a longer one":         {true, quickBatch, 0, time.Second},
		"long after a quick one":     {true, 0, quickBatch, time.Second},
		"with too few request slots": {false, 0, 0, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var group errgroup.Group
			running := newBatches(&group, c.overlap)
			held(running, c.before, nil)
			time.Sleep(c.idle)
			got := held(running, time.Second, nil)
			if next := held(running, time.Millisecond, nil); got == 0 && next == 0 {
				t.Errorf("%s, two batches gave up their workers at once", name)
			}
			if err := group.Wait(); err != nil || got != c.want {
				t.Errorf("%s, a batch kept its worker for %s, want %s; the error is %v", name, got, c.want, err)
			}
		})
	}
}
