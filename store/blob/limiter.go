package blob

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A request's time limit runs from when it is sent. The longer ones are for a
// full page of keys.
const (
	requestLimit = 5 * time.Second
	listingLimit = 10 * time.Second
	batchLimit   = 20 * time.Second
)

// limitFor grows from requestLimit, for no keys, to full, for a page of them.
func limitFor(keys int, full time.Duration) time.Duration {
	return requestLimit + (full-requestLimit)*time.Duration(keys)/pageSize
}

// noAnswer is a timeout that says in plain words what did not come.
type noAnswer string

func (e noAnswer) Error() string { return string(e) }
func (noAnswer) Unwrap() error   { return context.DeadlineExceeded }

// Limiter bounds the requests in flight to one bucket, and how long each may
// take. Give each bucket its own, so that one that hangs holds up no other.
type Limiter struct {
	slots *slots
	lanes *lanes
}

// NewLimiter allows n requests at a time, and at least one.
func NewLimiter(n int) *Limiter { return newLimiter(newSlots(max(n, 1), nil)) }

// NewAdaptiveLimiter allows more requests at a time while storage keeps up, and
// fewer when it throttles or slows down.
func NewAdaptiveLimiter() *Limiter { return newLimiter(newSlots(mostSlots, newPace())) }

func newLimiter(s *slots) *Limiter {
	return &Limiter{slots: s, lanes: &lanes{byTenant: map[string]*lane{}}}
}

// Limit is how many requests may be in flight now.
func (l *Limiter) Limit() int { return l.slots.limit() }

// Width is how many requests a caller with many to make should have under way:
// enough for the limit to grow, and so few that none waits long for a slot.
func (l *Limiter) Width() int { return min(2*l.Limit(), l.most()) }

// most is the highest that the limit can be.
func (l *Limiter) most() int { return cap(l.slots.tokens) }

// do runs one request in a slot, under its time limit. The request returns no
// error if storage answered, whatever the answer was.
func (l *Limiter) do(ctx context.Context, limit time.Duration, request func(context.Context) (answer, error)) error {
	visit := l.lanes.enter(tenantOf(ctx))
	defer visit.leave()
	if err := visit.admit(ctx); err != nil {
		return err
	}
	if err := l.slots.acquire(ctx, visit.silenced); err != nil {
		return err
	}
	var rest time.Duration
	defer func() { l.slots.releaseAfter(rest) }()
	if err := expired(ctx); err != nil {
		return err
	}
	if err := visit.start(); err != nil {
		return err
	}

	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	sent := time.Now()
	got, err := request(limited)
	switch {
	case err == nil:
		visit.answered()
		rest = l.slots.answered(got, sent)
	case ctx.Err() == nil && errors.Is(limited.Err(), context.DeadlineExceeded):
		// The slot is still held, so no request of this lane can slip into it.
		visit.timedOut()
		// A tenant that is known to hang must not wear the others' limit down.
		if visit.probe == nil {
			l.slots.timedOut(sent)
		}
		return noAnswer(fmt.Sprintf("storage did not answer within %s", limit.Round(time.Second)))
	}
	return err
}

type sendByKey struct{}

// withSendBy bounds how long the requests made under a context wait to be sent.
func withSendBy(ctx context.Context, sendBy time.Time) context.Context {
	return context.WithValue(ctx, sendByKey{}, sendBy)
}

// withoutSendBy lifts that bound.
func withoutSendBy(ctx context.Context) context.Context {
	return context.WithValue(ctx, sendByKey{}, nil)
}

// tooLate fires at the context's sendBy, and never if it has none.
func tooLate(ctx context.Context) <-chan time.Time {
	sendBy, ok := ctx.Value(sendByKey{}).(time.Time)
	if !ok {
		return nil
	}
	return time.After(time.Until(sendBy))
}

// expired asks the clock as well as the context: a process that was frozen
// wakes before its timers fire, and by then its lease may be another's.
func expired(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	deadline, ok := ctx.Deadline()
	if !ok {
		return nil
	}
	// The monotonic clock stands still while a machine is suspended; Round(0)
	// compares wall clocks.
	if now := time.Now(); !now.Before(deadline) || !now.Round(0).Before(deadline) {
		return context.DeadlineExceeded
	}
	return nil
}
