package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// readObject reads one life of a key that a pointer left or a sweep found. The pointer may have
// come back in between, so every event counts and the latest deadline holds.
func readObject(ref store.Ref, facts []*store.Fact, scopes Scopes) reading {
	r := reading{plan: store.Plan{Kind: store.Object, Pass: store.Main, Rules: store.CurrentRules}, spans: objectSpans(facts)}
	r.known = len(r.spans) > 0
	var named []store.Artifact
	for _, s := range r.spans {
		f := s.deletion
		named = append(named, f.Artifacts...)
		r.plan.CreatedAt = earliest(r.plan.CreatedAt, f.CreatedAt)
		r.plan.Size, r.plan.Unowned = cmp.Or(f.Size, r.plan.Size), r.plan.Unowned || f.Unowned
		r.plan.FreedFrom = append(r.plan.FreedFrom, f.FileID)
	}
	r.plan.Artifacts, r.plan.FreedFrom = distinct(named), sortedIDs(r.plan.FreedFrom)
	deletions := standing(scopes.rollBack(ref.Tenant, r.spans))
	if len(deletions) == 0 {
		return r
	}
	r.deleteBy(deletions)
	r.protects = r.plan.Artifacts
	lastNamed := map[store.Place]time.Time{}
	var given []store.Artifact
	for _, d := range deletions {
		r.deadline, r.plan.Cutoff = latest(r.deadline, ownDeadline(d)), d.Time()
		given = append(given, d.Artifacts...)
		for _, a := range d.Artifacts {
			lastNamed[a.Place] = d.Time()
		}
	}
	// What only an event that was taken back names stays, and a later event gives up only what it names.
	r.plan.Artifacts = distinct(given)
	for i, a := range r.plan.Artifacts {
		if named := lastNamed[a.Place]; isDerivative(a) && named.Before(r.plan.Cutoff) {
			r.plan.Artifacts[i].CutoffMicros = named.UnixMicro()
		}
	}
	for _, s := range r.spans {
		for _, a := range s.deletion.Artifacts {
			if _, stands := lastNamed[a.Place]; !stands {
				lastNamed[a.Place] = s.deletion.Time()
				r.spared = append(r.spared, Spared{a, s.deletion, s.end})
			}
		}
	}
	return r
}

// objectSpans pairs the deletions of objects, among ordered facts, with the first
// restore of the same key that is not timed before them.
func objectSpans(facts []*store.Fact) []span {
	restores := map[string][]*store.Fact{}
	for _, f := range withSubject(facts, events.SubjectObjectRestored) {
		restores[f.Object] = append(restores[f.Object], f)
	}
	var all []span
	for _, f := range facts {
		if f.Subject == events.SubjectObjectSuperseded || f.Subject == SweptObject {
			key, _ := keyOf(f)
			all = append(all, endedByFirst(f, restores[key.Bucket+"/"+key.Key]))
		}
	}
	return all
}

// sortedIDs drops repeats and the empty id.
func sortedIDs(ids []string) []string {
	slices.Sort(ids)
	ids = slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" })
	if len(ids) == 0 {
		return nil
	}
	return ids
}
