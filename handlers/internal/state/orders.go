package state

import (
	"slices"
	"sort"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// orders are an operator's facts about an item's cleanups. They belong to no life:
// each names the deletion or the cleanup that it is about.
type orders struct {
	// expedited is by the deletion named, and abandoned by the part, in the order in which they were stored.
	expedited, abandoned map[string][]*store.Fact
	// lastRestores has the item's latest restore of each subject, which ends all that the earlier ones do.
	lastRestores map[string]*store.Fact
}

func isOrder(f *store.Fact) bool {
	return f.Subject == events.SubjectCleanupExpedited || f.Subject == events.SubjectCleanupAbandoned
}

// ordersOf picks them from ordered facts.
func ordersOf(facts []*store.Fact) orders {
	if !slices.ContainsFunc(facts, isOrder) {
		return orders{}
	}
	o := orders{
		expedited:    map[string][]*store.Fact{},
		abandoned:    map[string][]*store.Fact{},
		lastRestores: map[string]*store.Fact{},
	}
	for _, f := range facts {
		switch {
		case f.Subject == events.SubjectCleanupExpedited:
			o.expedited[f.Deletion] = append(o.expedited[f.Deletion], f)
		case f.Subject == events.SubjectCleanupAbandoned:
			o.abandoned[f.Part] = append(o.abandoned[f.Part], f)
		case isRestore(f):
			o.lastRestores[f.Subject] = f
		}
	}
	for _, ofPart := range o.abandoned {
		slices.SortStableFunc(ofPart, func(a, b *store.Fact) int { return a.Stored.Compare(b.Stored) })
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

// abandoning returns the first order to close a part that was not stored before the part was last asked for.
func (o orders) abandoning(part string, asked time.Time) *store.Fact {
	candidates := o.abandoned[part]
	i := sort.Search(len(candidates), func(i int) bool { return !asked.After(candidates[i].Stored) })
	switch {
	case i < len(candidates):
		return candidates[i]
	case IsMain(part):
		return o.abandoning("", asked)
	}
	return nil
}

// lastAsked is when the last event was stored that calls for a life's cleanup.
func lastAsked(l life, r reading) time.Time {
	if r.plan.Kind == store.Upload {
		// An upload needs no deletion: it expires.
		return lastStored(l.facts)
	}
	return lastStored(standing(r.spans))
}

func lastStored(facts []*store.Fact) time.Time {
	var last time.Time
	for _, f := range facts {
		last = latest(last, f.Stored)
	}
	return last
}

// abandon closes the wanted cleanups of one life, which start at first, that an operator gave up.
func (s *State) abandon(first int, o orders, l life, r reading) {
	if len(o.abandoned) == 0 {
		return
	}
	wanted := slices.Clone(s.Cleanups[first:])
	s.Cleanups = s.Cleanups[:first]
	asked := lastAsked(l, r)
	retryAsked := lastStored(r.retries)
	for _, c := range wanted {
		by := o.abandoning(c.Part, asked)
		if c.Plan.Pass == store.Retry {
			by = o.abandoning(c.Part, retryAsked)
		}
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
		// No list of keys can name an unfinished upload, or a file whose key was never given.
		s.Versions = s.Versions || c.Plan.Unregistered || slices.ContainsFunc(c.Plan.Artifacts, isMultipart)
		if IsMain(c.Part) && s.Status == store.Purged {
			// The purge of the id's next life does not speak for this one, nor let its record be pruned.
			s.Status, s.PurgedAt = store.Purging, time.Time{}
		}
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
