package state

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// span is one deletion and the restore that ended it.
type span struct {
	deletion *store.Fact
	// end is nil while the deletion stands.
	end *store.Fact
	// undone says that an undo covers it, whatever ended it first.
	undone bool
}

// spans pairs each deletion among the ordered facts with the first restore
// that is not timed before it. On a tie, the event that keeps more wins.
func spans(facts []*store.Fact, deleted, restored string) []span {
	restores := withSubject(facts, restored)
	slices.SortStableFunc(restores, compareEnds)
	var all []span
	for _, d := range withSubject(facts, deleted) {
		all = append(all, endedByFirst(d, restores))
	}
	return all
}

// endedByFirst pairs a deletion with the first of the ordered restores that is not timed before it.
func endedByFirst(deletion *store.Fact, restores []*store.Fact) span {
	next := sort.Search(len(restores), func(i int) bool { return !restores[i].Time().Before(deletion.Time()) })
	if next == len(restores) {
		return span{deletion: deletion}
	}
	return span{deletion: deletion, end: restores[next]}
}

// compareEnds orders the restores that could end a deletion: the earliest
// first, and on a tie the one that brings the shares back.
func compareEnds(a, b *store.Fact) int {
	return cmp.Or(a.Time().Compare(b.Time()), order(b.Shares, a.Shares))
}

func (s *span) endAt(restore *store.Fact) {
	s.undone = s.undone || restore.Subject == events.SubjectDeletionsUndone
	if s.end == nil || compareEnds(restore, s.end) < 0 {
		s.end = restore
	}
}

func withSubject(facts []*store.Fact, subject string) []*store.Fact {
	var found []*store.Fact
	for _, f := range facts {
		if f.Subject == subject {
			found = append(found, f)
		}
	}
	return found
}

func standing(all []span) []*store.Fact {
	var deletions []*store.Fact
	for _, s := range all {
		if s.end == nil {
			deletions = append(deletions, s.deletion)
		}
	}
	return deletions
}

// deadline comes from the latest of the ordered deletions that states one, and
// else from the first. On a tie, the later deadline wins.
func deadline(deletions []*store.Fact) time.Time {
	stated := slices.DeleteFunc(slices.Clone(deletions), func(d *store.Fact) bool { return !statesDeadline(d) })
	decides := deletions[0].Time()
	if len(stated) > 0 {
		deletions, decides = stated, stated[len(stated)-1].Time()
	}
	var at time.Time
	for _, d := range deletions {
		if d.Time().Equal(decides) {
			at = latest(at, ownDeadline(d))
		}
	}
	return at
}

func statesDeadline(d *store.Fact) bool { return d.Grace != nil || !d.PurgeAfter.IsZero() }

// ownDeadline runs from the stored time, so a wrong clock upstream cannot shorten it.
func ownDeadline(d *store.Fact) time.Time {
	at := d.Stored.Add(d.DefaultGrace)
	switch {
	case !d.PurgeAfter.IsZero():
		at = d.PurgeAfter
	case d.Grace != nil:
		at = d.Stored.Add(*d.Grace)
	}
	return latest(at, d.Stored.Add(d.MinGrace))
}

// safetyDeadline is the fact's safety window after a time.
func safetyDeadline(f *store.Fact, from time.Time) time.Time {
	return latest(from.Add(f.Safety), f.Stored.Add(f.MinGrace))
}

// deleteBy marks a reading as deleted by the ordered deletions, if there are any.
func (r *reading) deleteBy(deletions []*store.Fact) {
	if len(deletions) == 0 {
		return
	}
	first := deletions[0]
	r.deletion, r.deadline = first, deadline(deletions)
	r.plan.EventID, r.plan.Trace, r.plan.Cutoff = first.EventID, first.Trace, first.Time()
	r.plan.Erase = slices.ContainsFunc(deletions, func(d *store.Fact) bool { return d.Erase })
}

// sharesFrom is the time before which a file's shares stay revoked: the end of
// the last deletion whose restore did not bring them back.
func sharesFrom(l life, r reading) time.Time {
	from := l.reborn
	for _, s := range r.spans {
		if s.end != nil && !s.end.Shares {
			from = latest(from, s.end.Time())
		}
	}
	return from
}
