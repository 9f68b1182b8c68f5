package guard

import (
	"cmp"
	"strings"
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

// Foreign reports whether anything at an artifact may have been written outside
// the plan's window, and so belongs to another file or attempt.
func Foreign(plan *store.Plan, a store.Artifact, written Span) bool {
	if written.To.IsZero() {
		return false
	}
	return written.MayBeAfter(plan.CutoffOf(a)) || written.From.Before(plan.StartedAt.Truncate(time.Millisecond))
}

// rewritten reports whether a write keeps the whole artifact.
func rewritten(c Case, s Sighting) bool {
	plan := &c.Cleanup.Plan
	return s.Timed(plan) && (Foreign(plan, s.Artifact, s.Written) || backdated(c, s))
}

// backdated reports whether the object may have been written later than its date
// says. AWS dates a multipart object by the start of its upload, so one that began
// shortly before the deletion is told apart only by its size.
func backdated(c Case, s Sighting) bool {
	plan := &c.Cleanup.Plan
	if !s.IsPrimary() || s.CutoffMicros != 0 || plan.KeySize == nil {
		return false
	}
	o := s.Newest
	isMultipart := strings.Contains(o.ETag, "-")
	return isMultipart && o.Size != *plan.KeySize && WrittenAt(o).MayBeAfter(plan.Cutoff.Add(-c.OrphanAge))
}

// objectCutoff is the time after which an object under a prefix is someone
// else's, and stays while the others go. It is zero where write times do not matter.
func objectCutoff(c Case, s Sighting) time.Time {
	switch plan := &c.Cleanup.Plan; {
	case !s.Prefix:
		return time.Time{}
	case plan.Pass.Revisits(), plan.Kind == store.Object && !s.UniqueKeys:
		return plan.CutoffOf(s.Artifact)
	case plan.Kind == store.Tenant:
		// The tenant may be back since its purge began, or its name a new account's.
		claimed := cmp.Or(c.Cleanup.Progress.ClaimedAt, c.Now)
		if plan.PrefixCutoff.IsZero() || claimed.Before(plan.PrefixCutoff) {
			return claimed
		}
	}
	return c.Cleanup.Plan.PrefixCutoff
}
