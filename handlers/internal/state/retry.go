package state

import (
	"maps"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// retrying returns the orders to try again what a closed life's purges kept as rewritten.
// Those bytes are still there, so unlike a purge, a retry yields to a restore that came after the claim.
func (o orders) retrying(ref store.Ref, l life, r reading, scopes Scopes) []*store.Fact {
	if len(o.expedited) == 0 {
		return nil
	}
	facts := slices.AppendSeq(slices.Clone(l.facts), maps.Values(o.lastRestores))
	slices.SortFunc(facts, compareFacts)
	today := map[string]bool{}
	for _, d := range standing(readKind(ref, slices.Compact(facts), nil, scopes).spans) {
		today[d.Hash] = true
	}
	// What was registered after a deletion is not that one's to delete. Its own deletion has its own grace.
	var registered time.Time
	for _, f := range withSubject(slices.Concat(l.facts, l.late), events.SubjectFileCreated) {
		registered = latest(registered, f.Time())
	}
	var all []*store.Fact
	for _, d := range standing(r.spans) {
		if today[d.Hash] && !registered.After(d.Time()) {
			all = append(all, o.expediting(d)...)
		}
	}
	return slices.DeleteFunc(all, func(f *store.Fact) bool { return f.WrittenBefore.IsZero() })
}

func isRestore(f *store.Fact) bool {
	switch f.Subject {
	case events.SubjectFileRestored, events.SubjectObjectRestored, events.SubjectProjectRestored, events.SubjectTenantRestored:
		return true
	}
	return false
}

// retry cleans what a purge kept as rewritten, with the later cut-off that an operator gave.
func retry(parent Cleanup, kept []events.Kept, orders []*store.Fact, purges map[string]*store.Purge) (Cleanup, bool) {
	claim := purges[string(store.Retry)+"/"+parent.Part]
	var cutoff, at time.Time
	for _, f := range orders {
		// Nothing that is written after the order can be meant.
		before := earliest(f.WrittenBefore, f.Stored)
		afterClaim := claim != nil && f.Stored.After(claim.ClaimedAt)
		if before.After(parent.Plan.Cutoff) && !afterClaim {
			cutoff = latest(cutoff, before)
			at = latest(at, f.Stored)
		}
	}
	if cutoff.IsZero() {
		return Cleanup{}, false
	}
	c, ok := followUp(parent.Plan, store.Retry, parent.Part, latest(at, parent.Deadline), keptAs(rewritten, parent.Plan, kept))
	c.Plan.Cutoff = cutoff
	for i, a := range c.Plan.Artifacts {
		if a.CutoffMicros != 0 {
			c.Plan.Artifacts[i].CutoffMicros = cutoff.UnixMicro()
		}
	}
	others := slices.DeleteFunc(slices.Clone(kept), func(k events.Kept) bool { return k.Reason == rewritten })
	return keepsOf(others).sparedBy(c), ok
}
