package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// uses follows a file's events in order of time, to find where its id, or its
// project's or tenant's, was given to something new while a deletion stood. The
// deletions before that point do not speak of the new thing.
type uses struct {
	// deletions are the standing ones of the latest use.
	deletions []*store.Fact
	// sameKey are the last of them, since one named another key than the file had.
	sameKey []*store.Fact
	// sameObject are the last of those, with no registration between them. One after the file's own
	// deletion may be of a new object at the same key, which the earlier deadline must not hurry.
	sameObject []*store.Fact
	// registeredAgain says that such a registration has come since the latest deletion.
	registeredAgain bool
	// floor is the least deadline that the earlier uses, and each key's own deletions, call for.
	floor time.Time
	// arrivalFloor gives a file that was registered in a deleted scope that deletion's grace.
	arrivalFloor time.Time
	// reused says whose id was used again, while no deletion has spoken of the new thing.
	reused store.Kind

	// key is the file's at this point. deletedKeys are those that the latest use's own deletions knew.
	key         store.Place
	deletedKeys map[store.Place]bool
	// scope is the latest standing deletion of its project or tenant.
	scope       *store.Fact
	scopeOrders orders
}

// followUses is given the file's first event, the events that name its keys, and its standing deletions.
func followUses(first *store.Fact, keys fileKeys, deletions []*store.Fact, scopeOrders orders) uses {
	u := uses{scopeOrders: scopeOrders}
	if len(deletions) == 0 {
		return u
	}
	story := slices.Concat([]*store.Fact{first}, keys.givers, deletions)
	slices.SortFunc(story, compareGivers)
	for _, f := range slices.Compact(story) {
		if f == first || isRegistration(f) {
			u.arrive(f)
		}
		switch {
		case isRegistration(f):
			u.register(f)
		case deletesScope(f), f.Subject == events.SubjectFileDeleted && keys.takenBack[f] == nil:
			u.delete(f, keys.echoes[f])
		case keys.takenBack[f] != nil && u.deletedKeys == nil:
			u.takeKey(f)
		}
	}
	u.endKey()
	return u
}

// endKey makes the deadline of one key's deletions final. What is said of another key cannot shorten it.
func (u *uses) endKey() {
	if len(u.sameKey) > 0 {
		u.floor = latest(u.floor, deadline(u.sameKey), deadline(u.sameObject))
	}
	u.sameKey = nil
	u.sameObject = nil
}

func (u *uses) takeKey(f *store.Fact) {
	if key, named := keyOf(f); named {
		u.key = key
	}
}

// arrive notes that the file turned up in its scope.
func (u *uses) arrive(f *store.Fact) {
	switch {
	case u.scope == nil || !f.Time().After(u.scope.Time()):
	case u.scopeOrders.afterScopeEnded(u.scope, f.Time()):
		u.reused = scopeKind(u.scope)
	case isRegistration(f):
		u.arrivalFloor = f.Stored.Add(ownDeadline(u.scope).Sub(u.scope.Stored))
	}
}

func (u *uses) register(f *store.Fact) {
	before := u.key
	u.takeKey(f)
	u.registeredAgain = u.deletedKeys != nil
	switch {
	case u.deletedKeys == nil:
	case before == store.Place{}:
		// The deletion gave only an id, and this is the registration that it waited for.
		u.deletedKeys[u.key] = true
	case u.key != before && u.reused == "":
		u.reused = store.File
	}
}

func (u *uses) delete(d *store.Fact, isEcho bool) {
	key, named := keyOf(d)
	// A deletion of the old key, as when the trash is emptied, says nothing of the new one.
	aboutTheOld := isEcho || named && key != u.key && u.deletedKeys[key]
	if u.reused != "" && !aboutTheOld {
		u.endKey()
		*u = uses{floor: latest(u.floor, deadline(u.deletions)), key: u.key, scope: u.scope, scopeOrders: u.scopeOrders}
	}
	aboutAnother := named && key != u.key && u.key != store.Place{}
	if aboutAnother {
		u.endKey()
	}
	if u.registeredAgain {
		u.sameObject = nil
		u.registeredAgain = false
	}
	u.deletions = append(u.deletions, d)
	u.sameKey = append(u.sameKey, d)
	u.sameObject = append(u.sameObject, d)
	if statesDeadline(d) && !aboutAnother {
		u.arrivalFloor = time.Time{}
	}
	if deletesScope(d) {
		u.scope = d
		return
	}
	if u.reused != "" {
		return
	}
	u.takeKey(d)
	if u.deletedKeys == nil {
		u.deletedKeys = map[store.Place]bool{}
	}
	u.deletedKeys[u.key] = true
}

func deletesScope(f *store.Fact) bool {
	return f.Subject == events.SubjectProjectDeleted || f.Subject == events.SubjectTenantDeleted
}

func scopeKind(deletion *store.Fact) store.Kind {
	if deletion.Subject == events.SubjectTenantDeleted {
		return store.Tenant
	}
	return store.Project
}

// cutoffOf is the time after which an object at the file's key is not the one that the ordered deletions meant.
func cutoffOf(deletions []*store.Fact, registered time.Time) time.Time {
	// A file registered after its scope's deletion was also written after it.
	cutoff := latest(deletions[0].Time(), registered)
	if own := slices.IndexFunc(deletions, func(d *store.Fact) bool { return !deletesScope(d) }); own >= 0 {
		return earliest(deletions[own].Time(), cutoff)
	}
	return cutoff
}

// handOver moves late facts to the id's next life, from the first that gives the
// file another key after its deletion. No late pass may take that key for the old file's.
func handOver(all []life, i int, r reading, purges map[string]*store.Purge) []life {
	l := all[i]
	first := slices.IndexFunc(l.late, func(f *store.Fact) bool {
		key, named := keyOf(f)
		return givesArtifacts(f) && named && key != r.keys.current && r.deletion != nil &&
			f.Time().After(r.deletion.Time()) && purges[latePart(f)] == nil
	})
	if first < 0 {
		return all
	}
	moved := l.late[first:]
	all[i].late, all[i].last = l.late[:first:first], false
	if i == len(all)-1 {
		all = append(all, life{part: partAfter(l.purge)})
	}
	next := &all[i+1]
	next.reborn = moved[0].Time()
	for _, f := range moved {
		if next.purge != nil && f.Seen.After(next.purge.ClaimedAt) {
			next.late = append(next.late, f)
		} else {
			next.facts = append(next.facts, f)
		}
	}
	// A restore may have overtaken the deletion that it takes back, and been applied before the claim.
	for _, f := range withSubject(l.facts, events.SubjectFileRestored) {
		if !f.Time().Before(next.reborn) {
			next.facts = append(next.facts, f)
		}
	}
	slices.SortFunc(next.facts, compareFacts)
	slices.SortFunc(next.late, compareFacts)
	return all
}

// registeredAgain reports whether a file was registered after the deletion that closed its life,
// and is still in use. That ends when the key is superseded, or the file, its project or its tenant is deleted.
func registeredAgain(ref store.Ref, l life, r reading, all []store.Fact, scopes Scopes) bool {
	if r.deletion == nil {
		return false
	}
	var registration *store.Fact
	story := slices.Concat(l.facts, l.late)
	for _, f := range story {
		isLatest := registration == nil || compareFacts(f, registration) > 0
		if isRegistration(f) && f.Time().After(r.deletion.Time()) && isLatest {
			registration = f
		}
	}
	if registration == nil {
		return false
	}
	ends := func(f *store.Fact) bool {
		key, _ := keyOf(f)
		return f.Time().After(registration.Time()) && (deletesScope(f) || key == r.keys.current)
	}
	// The scopes are today's: a deletion that stood at the claim may have been taken back since.
	own := scopes.rollBack(ref.Tenant, spans(story, events.SubjectFileDeleted, events.SubjectFileRestored))
	deletedAgain := func(d *store.Fact) bool { return !d.Time().Before(registration.Time()) }
	return !slices.ContainsFunc(standing(own), deletedAgain) &&
		!slices.ContainsFunc(standing(scopes.spans(ref.Tenant, r.plan.ProjectID)), ends) &&
		!slices.ContainsFunc(standingSuperseded(ref.Tenant, inOrder(all), scopes), ends)
}

// inUseAgain returns what a file's purge kept as rewritten, if the file was registered
// at that key after its deletion. The application still reads it, so it is no orphan.
func inUseAgain(
	ref store.Ref, l life, r reading, kept []events.Kept, all []store.Fact, scopes Scopes,
) []store.Artifact {
	if len(kept) == 0 || !registeredAgain(ref, l, r, all, scopes) {
		return nil
	}
	reasons := keptPlaces(kept)
	// Once the key is known to be written again, what another item kept for now is in use too.
	keyRewritten := cmp.Or(reasons[r.keys.current], referenced) != referenced
	var used []store.Artifact
	for place, reason := range reasons {
		if reason != referenced || keyRewritten {
			used = append(used, store.Artifact{Place: place})
		}
	}
	return used
}
