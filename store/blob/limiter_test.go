package blob

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A trial is one request through a limiter. Its fields are set when done closes.
type trial struct {
	done chan struct{}
	sent atomic.Bool
	took time.Duration
	err  error
}

const never = 1000 * time.Hour

// try starts a request that storage answers after a delay, and returns once it is blocked or done.
func try(ctx context.Context, l *Limiter, tenant string, delay time.Duration) *trial {
	r := &trial{done: make(chan struct{})}
	go func() {
		defer close(r.done)
		start := time.Now()
		r.err = l.do(ForTenant(ctx, tenant), requestLimit, func(ctx context.Context) (answer, error) {
			r.sent.Store(true)
			select {
			case <-time.After(delay):
				return answer{}, nil
			case <-ctx.Done():
				return answer{}, ctx.Err()
			}
		})
		r.took = time.Since(start)
	}()
	synctest.Wait()
	return r
}

func (r *trial) want(t *testing.T, err error, sent bool, took time.Duration) {
	t.Helper()
	<-r.done
	if !errors.Is(r.err, err) || r.sent.Load() != sent || r.took != took {
		t.Errorf("got %v, sent %v, after %v; want %v, %v, %v", r.err, r.sent.Load(), r.took, err, sent, took)
	}
}

func TestTheTimeLimitStartsAtSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		l := NewLimiter(1)
		try(ctx, l, "a", 4*time.Second)
		second := try(ctx, l, "a", 4*time.Second)
		third := try(ctx, l, "a", never)
		second.want(t, nil, true, 8*time.Second)
		third.want(t, context.DeadlineExceeded, true, 13*time.Second)
	})
}

func TestTimeLimitsGrowWithTheKeys(t *testing.T) {
	for keys, want := range map[int]time.Duration{0: 5 * time.Second, 200: 8 * time.Second, 1000: 20 * time.Second} {
		if got := limitFor(keys, batchLimit); got != want {
			t.Errorf("%d keys get %v, want %v", keys, got, want)
		}
	}
}

func TestSendByBoundsOnlyTheWaitForASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLimiter(1)
		within := func(d time.Duration) context.Context { return withSendBy(t.Context(), time.Now().Add(d)) }
		free := try(within(-time.Second), l, "a", 2*time.Second)
		late := try(within(time.Second), l, "a", 0)
		inTime := try(within(3*time.Second), l, "a", 2*time.Second)
		lifted := try(withoutSendBy(within(time.Second)), l, "a", 0)
		free.want(t, nil, true, 2*time.Second)
		late.want(t, ErrUnsent, false, time.Second)
		inTime.want(t, nil, true, 4*time.Second)
		lifted.want(t, nil, true, 4*time.Second)
	})
}

func TestAHungTenantFreesTheSlotsAfterOneTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slots = 8
		l := NewLimiter(slots)
		var hung []*trial
		for range 100 {
			hung = append(hung, try(t.Context(), l, "hung", never))
		}
		try(t.Context(), l, "other", 0).want(t, nil, true, requestLimit)
		for _, r := range hung[:slots] {
			r.want(t, context.DeadlineExceeded, true, requestLimit)
		}
		for _, r := range hung[slots:] {
			r.want(t, errSilent, false, requestLimit)
		}
	})
}

func TestASilentLaneSendsOneProbeUntilAnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		l := NewLimiter(8)
		<-try(ctx, l, "a", never).done

		probe := try(ctx, l, "a", never)
		try(ctx, l, "b", 0).want(t, nil, true, 0)
		try(withSendBy(ctx, time.Now()), l, "a", 0).want(t, errSilent, false, 0)
		try(ctx, l, "a", 0).want(t, errSilent, false, probeWait)
		try(ctx, l, "a", 0).want(t, errSilent, false, 0) // the probe is overdue by now
		probe.want(t, context.DeadlineExceeded, true, requestLimit)

		try(ctx, l, "a", probeWait/2)
		first := try(ctx, l, "a", 2*time.Second)
		second := try(ctx, l, "a", 2*time.Second)
		first.want(t, nil, true, probeWait/2+2*time.Second)
		second.want(t, nil, true, probeWait/2+2*time.Second)
	})
}

func TestACancelledProbeMakesWayForTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLimiter(8)
		<-try(t.Context(), l, "a", never).done
		ctx, cancel := context.WithCancel(t.Context())
		try(ctx, l, "a", never)
		next := try(t.Context(), l, "a", 0)
		cancel()
		next.want(t, nil, true, 0)
	})
}

func TestNotEveryTimeoutIsSilence(t *testing.T) {
	for name, hang := range map[string]func(context.Context, *Limiter){
		"another request was answered": func(ctx context.Context, l *Limiter) {
			hung := try(ctx, l, "a", never)
			try(ctx, l, "a", time.Second)
			<-hung.done
		},
		"the caller gave up first": func(ctx context.Context, l *Limiter) {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			<-try(ctx, l, "a", never).done
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := NewLimiter(8)
				hang(t.Context(), l)
				slow := try(t.Context(), l, "a", 3*time.Second)
				try(t.Context(), l, "a", 0).want(t, nil, true, 0)
				<-slow.done
			})
		})
	}
}

func TestLanesAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLimiter(1)
		for _, tc := range []struct {
			delay time.Duration
			lanes int
		}{{0, 0}, {never, maxLanes}} {
			for i := range 2 * maxLanes {
				<-try(t.Context(), l, fmt.Sprint(i), tc.delay).done
			}
			if n := len(l.lanes.byTenant); n != tc.lanes {
				t.Errorf("%d lanes remain, want %d", n, tc.lanes)
			}
		}
	})
}
