package blob

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
)

const roundTrip = 25 * time.Millisecond

// A modelStore answers a request, given how many are in flight with it.
type modelStore func(inFlight int) (time.Duration, answer)

func keepsUp(int) (time.Duration, answer) { return roundTrip, answer{} }

func refuses(int) (time.Duration, answer) { return time.Millisecond, answer{throttled: true} }

// load is what a store saw of some callers.
type load struct{ served, refused, peak int }

// drive has callers send one request after another for some time.
func drive(t *testing.T, l *Limiter, callers int, length time.Duration, store modelStore) load {
	var mu sync.Mutex
	var got load
	inFlight := 0
	request := func(context.Context) (answer, error) {
		mu.Lock()
		inFlight++
		got.peak = max(got.peak, inFlight)
		took, a := store(inFlight)
		mu.Unlock()
		time.Sleep(took)
		mu.Lock()
		defer mu.Unlock()
		inFlight--
		if a.throttled {
			got.refused++
		} else {
			got.served++
		}
		return a, nil
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(length, cancel)
	var calling sync.WaitGroup
	for range callers {
		calling.Go(func() {
			for ctx.Err() == nil {
				_ = l.do(ctx, requestLimit, request) // it fails only when the time is up
			}
		})
	}
	calling.Wait()
	return got
}

func TestTheLimitFollowsTheStore(t *testing.T) {
	requests := 0
	for name, c := range map[string]struct {
		callers     int
		store       modelStore
		least, most int
	}{
		"it keeps up":                {200, keepsUp, mostSlots, mostSlots},
		"the limit is never reached": {firstSlots - 1, keepsUp, firstSlots, firstSlots},
		"it refuses everything":      {200, refuses, leastSlots, leastSlots},
		"it fails at once": {200, func(int) (time.Duration, answer) {
			return roundTrip, answer{failed: true}
		}, firstSlots, firstSlots},
		"it serves 16 at a time and queues the rest": {200, func(inFlight int) (time.Duration, answer) {
			return roundTrip * time.Duration(max(inFlight, 16)) / 16, answer{}
		}, 16, 48},
		"batch deletes among HEADs take twelve times as long": {200, func(int) (time.Duration, answer) {
			requests++
			if requests > 100 && requests%4 == 0 {
				return 12 * roundTrip, answer{kind: requestKind{method: http.MethodPost}}
			}
			return roundTrip, answer{}
		}, mostSlots, mostSlots},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := NewAdaptiveLimiter()
			got := drive(t, l, c.callers, 3*time.Second, c.store)
			if l.Limit() < c.least || l.Limit() > c.most || got.peak > mostSlots {
				t.Errorf("%s: the limit is %d, want %d to %d; the store saw %+v", name, l.Limit(), c.least, c.most, got)
			}
		})
	}
}

func TestAStoreThatThrottlesIsNotHammered(t *testing.T) {
	const seconds = 30
	inFlightUpTo := func(most int) modelStore {
		return func(inFlight int) (time.Duration, answer) {
			if inFlight > most {
				return refuses(inFlight)
			}
			return keepsUp(inFlight)
		}
	}
	perSecond := func(most int) modelStore {
		allowed := rate.NewLimiter(rate.Limit(most), most/10)
		return func(inFlight int) (time.Duration, answer) {
			if !allowed.Allow() {
				return refuses(inFlight)
			}
			return keepsUp(inFlight)
		}
	}
	for name, c := range map[string]struct {
		store modelStore
		// Both are for each second.
		leastServed, mostRefused int
	}{
		"32 in flight": {inFlightUpTo(32), 750, 4},
		"6 in flight":  {inFlightUpTo(6), 150, 2},
		"500 a second": {perSecond(500), 350, 5},
		"50 a second":  {perSecond(50), 40, 13},
		"nothing":      {refuses, 0, 17},
	} {
		synctest.Test(t, func(t *testing.T) {
			got := drive(t, NewAdaptiveLimiter(), 200, seconds*time.Second, c.store)
			t.Logf("%s: %+v", name, got)
			if got.served < c.leastServed*seconds || got.refused > c.mostRefused*seconds {
				t.Errorf("a store that allows %s saw %+v in %d s", name, got, seconds)
			}
		})
	}
}

func TestTheLimitRecovers(t *testing.T) {
	slower := func(int) (time.Duration, answer) { return 10 * roundTrip, answer{} }
	for name, c := range map[string]struct{ trouble, after modelStore }{
		"when throttling ends":            {refuses, keepsUp},
		"on a store that stays that slow": {slower, slower},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := NewAdaptiveLimiter()
			drive(t, l, 200, time.Second, keepsUp)
			drive(t, l, 200, 5*time.Second, c.trouble)
			fallen := l.Limit()
			drive(t, l, 200, 30*time.Second, c.after)
			if fallen > mostSlots/4 || l.Limit() < mostSlots/2 {
				t.Errorf("%s: the limit fell to %d, and came back to %d", name, fallen, l.Limit())
			}
		})
	}
}

func TestALimitThatIsSetStays(t *testing.T) {
	for _, store := range []modelStore{keepsUp, refuses} {
		synctest.Test(t, func(t *testing.T) {
			l := NewLimiter(20)
			if got := drive(t, l, 200, 200*time.Millisecond, store); got.peak != 20 || l.Limit() != 20 || l.Width() != 20 {
				t.Errorf("the store saw %+v, with a limit of %d and a width of %d", got, l.Limit(), l.Width())
			}
		})
	}
}

func TestAHungTenantLowersTheLimitOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewAdaptiveLimiter()
		drive(t, l, 200, time.Second, keepsUp)
		for range 2 * mostSlots {
			try(t.Context(), l, "hung", never)
		}
		try(t.Context(), l, "other", 0).want(t, nil, true, requestLimit)
		synctest.Wait()
		fallen := l.Limit()
		for range 10 {
			try(t.Context(), l, "hung", never).want(t, context.DeadlineExceeded, true, requestLimit)
		}
		if fallen >= mostSlots || fallen < mostSlots/2 || l.Limit() != fallen {
			t.Errorf("the limit fell to %d, and after ten probes is %d", fallen, l.Limit())
		}
	})
}

func TestWhichAnswersThrottle(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   bool
	}{
		{http.StatusServiceUnavailable, "", true},
		{http.StatusTooManyRequests, "", true},
		{http.StatusOK, "<DeleteResult><Error><Key>a</Key><Code>SlowDown</Code></Error></DeleteResult>", true},
		{http.StatusOK, "<DeleteResult><Deleted><Key>SlowDown</Key></Deleted></DeleteResult>", false},
		{http.StatusInternalServerError, "", false},
	} {
		if got := answerTo(&http.Request{}, c.status, []byte(c.body)); got.throttled != c.want {
			t.Errorf("%d %s gives %+v", c.status, c.body, got)
		}
	}
}
