package guard

import (
	"cmp"
	"time"

	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// Span is a stretch of time within which objects were written. The zero Span is no object.
type Span struct{ From, To time.Time }

// WrittenAt is as much as storage tells of when an object was written. Times
// are compared to the millisecond: no two hosts' clocks agree more closely.
func WrittenAt(o blob.Object) Span {
	return Span{o.Modified, o.Modified.Add(max(0, o.Resolution-time.Millisecond))}
}

// Join widens a span to hold another.
func (s Span) Join(o Span) Span {
	if s.From.IsZero() || !o.From.IsZero() && o.From.Before(s.From) {
		s.From = o.From
	}
	if o.To.After(s.To) {
		s.To = o.To
	}
	return s
}

// MayBeAfter reports whether anything may have been written after a time. Doubt keeps.
func (s Span) MayBeAfter(t time.Time) bool { return s.To.After(t) }

// Foreign reports whether anything may have been written outside the plan's
// window, and so belongs to another file or attempt.
func Foreign(plan *store.Plan, written Span) bool {
	if written.To.IsZero() {
		return false
	}
	return written.MayBeAfter(plan.Cutoff) || written.From.Before(plan.StartedAt.Truncate(time.Millisecond))
}

// rewritten reports whether a write keeps the whole artifact.
func rewritten(plan *store.Plan, s Sighting) bool { return s.Timed(plan) && Foreign(plan, s.Written) }

// objectCutoff is the time after which an object under a prefix is someone
// else's, and stays while the others go. It is zero where write times do not matter.
func objectCutoff(c Case, s Sighting) time.Time {
	switch plan := &c.Cleanup.Plan; {
	case !s.Prefix:
		return time.Time{}
	case plan.Pass == store.Leftover:
		return plan.Cutoff
	case plan.Kind == store.Tenant:
		// The tenant may be back since its purge began.
		return cmp.Or(c.Cleanup.Progress.ClaimedAt, c.Now)
	}
	return time.Time{}
}
