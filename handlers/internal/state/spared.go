package state

import (
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// spare sorts all that a file's events named into what its plan deletes, what it
// only protects, and what an object.superseded has freed from it.
func (r *reading) spare(facts []*store.Fact, superseded []*store.Fact) {
	if len(r.keys.takenBack) == 0 && len(superseded) == 0 {
		r.protects = without(r.plan.Artifacts, isMultipart)
		return
	}
	freedBy := map[store.Place]*store.Fact{}
	for _, f := range superseded {
		for _, a := range f.Artifacts {
			freedBy[a.Place] = f
		}
	}
	var named []store.Artifact
	namedBy := map[store.Place]*store.Fact{}
	for _, f := range facts {
		if givesArtifacts(f) {
			named = append(named, f.Artifacts...)
			for _, a := range f.Artifacts {
				namedBy[a.Place] = f
			}
		}
	}
	keyAt := map[*store.Fact]store.Place{}
	r.keys.eachGiver(func(f *store.Fact, key store.Place) { keyAt[f] = key })
	freed := map[store.Place]bool{}
	for _, a := range without(distinct(named), isMultipart) {
		planned, isPlanned := find(r.plan.Artifacts, a)
		isCurrent := isPlanned && planned.CutoffMicros == 0
		last := namedBy[a.Place]
		by := freedBy[a.Place]
		if by != nil && by.Time().After(last.Time()) && !isCurrent && !handedOn(a, keyAt[last], by) {
			freed[a.Place] = true
			r.spared = append(r.spared, Spared{a, last, by})
			continue
		}
		r.protects = append(r.protects, a)
		if !isPlanned {
			r.spared = append(r.spared, Spared{a, last, r.keys.takenBack[last]})
		}
	}
	r.plan.Artifacts = withoutFreed(r.plan.Artifacts, freed)
}

// handedOn reports whether a superseded object's derivative was last given with
// another key. It is then that key's, even once the file has moved on again.
func handedOn(a store.Artifact, givenWith store.Place, superseded *store.Fact) bool {
	key, _ := keyOf(superseded)
	return !isPrimary(a) && a.Place != key && givenWith != key && givenWith != store.Place{}
}

// withoutFreed still watches a freed key for as long as derivatives that came with it are left.
func withoutFreed(artifacts []store.Artifact, freed map[store.Place]bool) []store.Artifact {
	hasFollowers := map[int64]bool{}
	for _, a := range artifacts {
		if !freed[a.Place] && !isPrimary(a) {
			hasFollowers[a.CutoffMicros] = true
		}
	}
	var left []store.Artifact
	for _, a := range artifacts {
		if freed[a.Place] && isPrimary(a) && hasFollowers[a.CutoffMicros] {
			a.Role = store.Witness
		}
		if !freed[a.Place] || a.Role == store.Witness {
			left = append(left, a)
		}
	}
	return left
}

// find looks in a plan's artifacts for one at the same place, whatever its role.
func find(sorted []store.Artifact, a store.Artifact) (store.Artifact, bool) {
	i, found := slices.BinarySearchFunc(sorted, a, comparePlaces)
	if !found {
		return store.Artifact{}, false
	}
	return sorted[i], true
}

// standingSuperseded returns the object.superseded events among a file's ordered facts that were not taken back.
func standingSuperseded(tenant string, facts []*store.Fact, scopes Scopes) []*store.Fact {
	return standing(scopes.rollBack(tenant, objectSpans(facts)))
}

// withoutSpared drops what an earlier release's purge kept for later, and today's rules would never have touched.
func withoutSpared(kept []events.Kept, plan store.Plan, spared []Spared) []events.Kept {
	if len(spared) == 0 || len(kept) == 0 {
		return kept
	}
	drop := map[store.Place]bool{}
	for _, s := range spared {
		drop[s.Place] = !slices.ContainsFunc(s.Covering()[1:], func(folder store.Place) bool {
			_, planned := find(plan.Artifacts, store.Artifact{Place: folder})
			return planned
		})
	}
	return slices.DeleteFunc(slices.Clone(kept), func(k events.Kept) bool {
		return drop[placeOf(k)]
	})
}
