package state

import (
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// orders are an operator's facts about an item's cleanups. They belong to no life:
// each names the deletion or the cleanup that it is about.
type orders struct {
	// expedited is by the deletion named, and abandoned by the part.
	expedited, abandoned map[string][]*store.Fact
}

func isOrder(f *store.Fact) bool {
	return f.Subject == events.SubjectCleanupExpedited || f.Subject == events.SubjectCleanupAbandoned
}

// ordersOf picks them from ordered facts.
func ordersOf(facts []*store.Fact) orders {
	if !slices.ContainsFunc(facts, isOrder) {
		return orders{}
	}
	o := orders{expedited: map[string][]*store.Fact{}, abandoned: map[string][]*store.Fact{}}
	for _, f := range facts {
		switch f.Subject {
		case events.SubjectCleanupExpedited:
			o.expedited[f.Deletion] = append(o.expedited[f.Deletion], f)
		case events.SubjectCleanupAbandoned:
			o.abandoned[f.Part] = append(o.abandoned[f.Part], f)
		}
	}
	return o
}

// expediting returns the orders that name a deletion. A publisher may use an id
// again, so an id does not name a deletion that was stored after the order.
func (o orders) expediting(deletion *store.Fact) []*store.Fact {
	all := slices.Clone(o.expedited[deletion.Hash])
	for _, f := range o.expedited[deletion.EventID] {
		if !deletion.Stored.After(f.Stored) {
			all = append(all, f)
		}
	}
	return all
}

// shorten ends a life's grace period, if every deletion that stands is expedited.
// An order does not speak of content that was registered after it.
func (o orders) shorten(r *reading, l life) {
	if len(o.expedited) == 0 || r.deadline.IsZero() {
		return
	}
	var registered, end time.Time
	for _, f := range withSubject(l.facts, events.SubjectFileCreated) {
		registered = latest(registered, f.Stored)
	}
	for _, d := range standing(r.spans) {
		var soonest time.Time
		for _, f := range o.expediting(d) {
			afterClaim := l.purge != nil && f.Seen.After(l.purge.ClaimedAt)
			if !afterClaim && !registered.After(f.Stored) {
				least := latest(d.Stored, registered).Add(max(d.MinGrace, f.MinGrace))
				soonest = earliest(soonest, latest(f.Stored, least))
			}
		}
		if soonest.IsZero() {
			return
		}
		end = latest(end, soonest)
	}
	r.deadline = earliest(r.deadline, end)
}

// afterScopeEnded reports whether a time is too late for anything that the deleted project or tenant had under way.
func (o orders) afterScopeEnded(deletion *store.Fact, at time.Time) bool {
	end := ownDeadline(deletion)
	for _, f := range o.expediting(deletion) {
		end = earliest(end, f.Stored)
	}
	return at.After(end.Add(deletion.UploadSafety))
}

// Abandoned is a cleanup that an operator closed.
type Abandoned struct {
	Cleanup
	By *store.Fact
}

// abandoning returns the order that closes a part, unless the item was deleted again after it.
func (o orders) abandoning(part string, r reading) *store.Fact {
	candidates := o.abandoned[part]
	if IsMain(part) {
		candidates = slices.Concat(candidates, o.abandoned[""])
	}
	for _, f := range candidates {
		if !slices.ContainsFunc(standing(r.spans), func(d *store.Fact) bool { return d.Stored.After(f.Stored) }) {
			return f
		}
	}
	return nil
}

// abandon closes the wanted cleanups of one life, which start at first, that an operator gave up.
func (s *State) abandon(first int, o orders, r reading) {
	if len(o.abandoned) == 0 {
		return
	}
	wanted := slices.Clone(s.Cleanups[first:])
	s.Cleanups = s.Cleanups[:first]
	for _, c := range wanted {
		by := o.abandoning(c.Part, r)
		if by == nil {
			s.Cleanups = append(s.Cleanups, c)
			continue
		}
		s.Abandoned = append(s.Abandoned, Abandoned{c, by})
		s.Notices = append(s.Notices, Notice{Action: events.ReceiptCleanupAbandoned, Cause: by, Reason: by.Reason, Plan: &c.Plan,
			Keys: []string{events.ReceiptCleanupAbandoned + ":" + by.Hash + ":" + c.Part}})
	}
}

// noteAbandoned lists as kept what the abandoned cleanups would have deleted.
func (s *State) noteAbandoned() {
	given := map[store.Place]bool{}
	var kept []events.Kept
	for _, c := range s.Abandoned {
		for _, a := range c.Plan.Artifacts {
			if a.Deletable() && !given[a.Place] {
				given[a.Place] = true
				kept = append(kept, events.Kept{Bucket: a.Bucket, Key: a.Key, Prefix: a.Prefix, Reason: abandoned})
			}
		}
	}
	if len(kept) > 0 {
		s.Kept = slices.DeleteFunc(s.Kept, func(k events.Kept) bool { return given[placeOf(k)] })
		s.Kept = append(s.Kept, kept...)
	}
}
