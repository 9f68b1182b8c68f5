package blob

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A deletion is one target and what became of it.
type deletion struct {
	Target
	settled bool
	err     error
}

func (d *deletion) settle(err error) {
	d.settled = true
	d.err = err
	if errors.Is(err, ErrUnsent) {
		d.err = ErrUnsent
	}
}

func (d *deletion) reopen() { *d = deletion{Target: d.Target} }

// A dispatch decides which requests of one call to Delete are begun.
type dispatch struct {
	slots  int
	sendBy time.Time
	// overload is the first sign that storage wants no more requests for now.
	overload atomic.Pointer[Error]
}

// inBatches gives each batch to send, which may leave some of it open. A batch
// that has to wait for the earlier ones' slots is not begun after sendBy.
func (p *dispatch) inBatches(batches [][]*deletion, send func([]*deletion)) {
	var workers errgroup.Group
	workers.SetLimit(p.slots)
	for i, batch := range batches {
		workers.Go(func() error {
			p.begin(batch, i < p.slots, send)
			return nil
		})
	}
	_ = workers.Wait() // results are in the deletions
}

// singly settles the open deletions with a request each. After sendBy it begins
// one only if nothing else is settled, so that a call with a free slot gets somewhere.
func (p *dispatch) singly(all []deletion, remove func(Target) error) {
	owed := !slices.ContainsFunc(all, func(d deletion) bool { return d.settled })
	send := func(one []*deletion) { one[0].settle(remove(one[0].Target)) }
	var workers errgroup.Group
	workers.SetLimit(p.slots)
	for i := range all {
		if all[i].settled {
			continue
		}
		workers.Go(func() error {
			p.begin([]*deletion{&all[i]}, owed && i == 0, send)
			return nil
		})
	}
	_ = workers.Wait() // results are in the deletions
	shareOutage(all)
}

// begin sends one request's deletions, or settles them as held back.
func (p *dispatch) begin(some []*deletion, evenIfLate bool, send func([]*deletion)) {
	late := !evenIfLate && !time.Now().Before(p.sendBy)
	if late || p.overload.Load() != nil {
		for _, d := range some {
			d.settle(ErrUnsent)
		}
		return
	}
	send(some)
	for _, d := range some {
		if e, ok := errors.AsType[*Error](d.err); ok && e.overloaded() {
			p.overload.CompareAndSwap(nil, e)
			return
		}
	}
}

// overloaded reports that storage throttled, failed or hung.
func (e *Error) overloaded() bool {
	failed := e.Status >= http.StatusInternalServerError && e.Status != http.StatusNotImplemented
	throttled := e.Status == http.StatusTooManyRequests || e.Code == "SlowDown"
	return failed || throttled || errors.Is(e, context.DeadlineExceeded)
}

// shareOutage fails the unsent deletions too if storage was overloaded or left
// a request unanswered, so that the caller backs off and does not send them at once.
func shareOutage(all []deletion) {
	var outage *Error
	for _, d := range all {
		e, ok := errors.AsType[*Error](d.err)
		if !ok || !e.Unanswered && !e.overloaded() {
			continue
		}
		if outage == nil || e.RetryAfter > outage.RetryAfter {
			outage = e
		}
	}
	for i, d := range all {
		if outage != nil && errors.Is(d.err, ErrUnsent) {
			all[i].settle(outage.unsent(d.Key))
		}
	}
}

// unsent is the failure of a delete that is held back because of e.
func (e *Error) unsent(key string) *Error {
	own := *e
	own.Op = opDelete
	own.Key = key
	own.Unanswered = false
	return &own
}
