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
	slots chan struct{}
	lanes *lanes
}

// NewLimiter allows n requests at a time, and at least one.
func NewLimiter(n int) *Limiter {
	return &Limiter{slots: make(chan struct{}, max(n, 1)), lanes: &lanes{byTenant: map[string]*lane{}}}
}

func (l *Limiter) size() int { return cap(l.slots) }

// do runs one request in a slot, under its time limit. The request returns nil
// if storage answered, whatever the answer was.
func (l *Limiter) do(ctx context.Context, limit time.Duration, request func(context.Context) error) error {
	visit := l.lanes.enter(tenantOf(ctx))
	defer visit.leave()
	if err := visit.admit(ctx); err != nil {
		return err
	}
	if err := l.acquire(ctx, visit.silenced); err != nil {
		return err
	}
	defer func() { <-l.slots }()
	if err := expired(ctx); err != nil {
		return err
	}
	if err := visit.start(); err != nil {
		return err
	}

	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := request(limited)
	switch {
	case err == nil:
		visit.answered()
	case ctx.Err() == nil && errors.Is(limited.Err(), context.DeadlineExceeded):
		// The slot is still held, so no request of this lane can slip into it.
		visit.timedOut()
		return noAnswer(fmt.Sprintf("storage did not answer within %s", limit.Round(time.Second)))
	}
	return err
}

// acquire takes a free slot whatever the time, but waits for one only until sendBy.
func (l *Limiter) acquire(ctx context.Context, silenced <-chan struct{}) error {
	select {
	case l.slots <- struct{}{}:
		return nil
	default:
	}
	select {
	case l.slots <- struct{}{}:
		return nil
	case <-silenced:
		return errSilent
	case <-tooLate(ctx):
		return ErrUnsent
	case <-ctx.Done():
		return ctx.Err()
	}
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
