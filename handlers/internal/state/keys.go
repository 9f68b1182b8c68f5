package state

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// Spared is an artifact that an event named and that does not go with the file.
type Spared struct {
	store.Artifact
	// NamedBy is the last event that named it. EndedBy took that event back, or freed the artifact.
	NamedBy, EndedBy *store.Fact
}

// fileKeys is which artifacts belong to one life of a file. Names get used
// again, so an event that once named a key is not enough to delete it.
type fileKeys struct {
	// givers are the events whose artifacts count, in order.
	givers []*store.Fact
	// current is the key of the last giver that names one and is no echo. It is zero if there is none.
	current store.Place
	// echoes are the standing deletions that name a key at which the file was deleted before it got
	// another, as when the trash is emptied after the id was used again. They do not move it back.
	echoes map[*store.Fact]bool
	// listsDerivatives says that a standing deletion does.
	listsDerivatives bool
	// takenBack has the event that ended each deletion which no longer stands.
	takenBack map[*store.Fact]*store.Fact
	// spans are the deletions of the file, its project and its tenant.
	spans []span
}

func newFileKeys(facts []*store.Fact, own []span) fileKeys {
	var k fileKeys
	var restored []*store.Fact
	for _, s := range own {
		if s.end == nil {
			k.listsDerivatives = k.listsDerivatives || slices.ContainsFunc(s.deletion.Artifacts, isDerivative)
			continue
		}
		if k.takenBack == nil {
			k.takenBack = map[*store.Fact]*store.Fact{}
		}
		k.takenBack[s.deletion] = s.end
		// An undo says that the event itself was wrong, and so may be its keys.
		if !s.undone {
			restored = append(restored, s.deletion)
		}
	}
	for _, f := range facts {
		if givesArtifacts(f) && k.takenBack[f] == nil {
			k.givers = append(k.givers, f)
		}
	}
	slices.SortStableFunc(k.givers, compareGivers)
	k.findCurrent()
	if k.current == (store.Place{}) {
		k.current = lastKey(restored)
	} else {
		restored = slices.DeleteFunc(restored, func(d *store.Fact) bool { return !k.borrowsFrom(d) })
	}
	k.givers = append(k.givers, restored...)
	slices.SortStableFunc(k.givers, compareGivers)
	return k
}

// findCurrent follows the ordered givers to their last key, and notes the echoes on the way.
func (k *fileKeys) findCurrent() {
	k.echoes = map[*store.Fact]bool{}
	deleted := map[store.Place]bool{}
	for _, f := range k.givers {
		key, named := keyOf(f)
		isDeletion := f.Subject == events.SubjectFileDeleted
		if named && isDeletion && key != k.current && deleted[key] {
			k.echoes[f] = true
		} else if named {
			k.current = key
		}
		if isDeletion {
			deleted[k.current] = true
		} else if named {
			delete(deleted, key)
		}
	}
}

// borrowsFrom reports whether a restored deletion lends its derivatives to a later one that lists none.
func (k fileKeys) borrowsFrom(restored *store.Fact) bool {
	key, named := keyOf(restored)
	return !k.listsDerivatives && (!named || key == k.current)
}

func givesArtifacts(f *store.Fact) bool {
	return isRegistration(f) || f.Subject == events.SubjectFileDeleted || f.Subject == events.SubjectTranscodeCompleted
}

// compareGivers orders by time. On a tie a registration comes before the deletion that speaks of it.
func compareGivers(a, b *store.Fact) int {
	return cmp.Or(a.Time().Compare(b.Time()), order(isRegistration(b), isRegistration(a)), compareFacts(a, b))
}

// keyOf returns the key that an event gives as the file's own.
func keyOf(f *store.Fact) (store.Place, bool) {
	if i := slices.IndexFunc(f.Artifacts, isPrimary); i >= 0 {
		return f.Artifacts[i].Place, true
	}
	return store.Place{}, false
}

func lastKey(ordered []*store.Fact) store.Place {
	for _, f := range slices.Backward(ordered) {
		if key, named := keyOf(f); named {
			return key
		}
	}
	return store.Place{}
}

// eachGiver visits the givers with the key that the file had at each. Those before its first key count for that one.
func (k fileKeys) eachGiver(visit func(f *store.Fact, key store.Place)) {
	var key store.Place
	if first := slices.IndexFunc(k.givers, namesKey); first >= 0 {
		key, _ = keyOf(k.givers[first])
	}
	for _, f := range k.givers {
		own, named := keyOf(f)
		if k.echoes[f] {
			visit(f, own)
			continue
		}
		if named {
			key = own
		}
		visit(f, key)
	}
}

// timeline returns a function that gives the key which the file had at the time of any event.
func (k fileKeys) timeline() func(*store.Fact) store.Place {
	var steps []*store.Fact
	var keys []store.Place
	k.eachGiver(func(f *store.Fact, key store.Place) {
		if !k.echoes[f] {
			steps = append(steps, f)
			keys = append(keys, key)
		}
	})
	return func(f *store.Fact) store.Place {
		if len(steps) == 0 {
			return k.current
		}
		next := sort.Search(len(steps), func(i int) bool { return compareGivers(steps[i], f) > 0 })
		return keys[max(next-1, 0)]
	}
}

func namesKey(f *store.Fact) bool { return slices.ContainsFunc(f.Artifacts, isPrimary) }

// formerCutoffs gives each key but the current one the time after which an object
// there is someone else's. None is later than the file's own cut-off, if it has one.
func (k fileKeys) formerCutoffs(cutoff time.Time) map[store.Place]time.Time {
	var cutoffs map[store.Place]time.Time
	var registrations []*store.Fact
	var deleted map[store.Place]time.Time
	for _, f := range k.givers {
		key, named := keyOf(f)
		if !named || key == k.current {
			continue
		}
		if cutoffs == nil {
			cutoffs = map[store.Place]time.Time{}
			registrations = withSubject(k.givers, events.SubjectFileCreated)
			deleted = k.firstDeleted(registrations)
		}
		cutoffs[key] = earliest(formerCutoff(f, registrations, k.takenBack[f] == nil), earliest(deleted[key], cutoff))
	}
	return cutoffs
}

// firstDeleted has, for each key, the time of the first standing deletion that the file
// had there since it was last registered there. The name is free from then on.
func (k fileKeys) firstDeleted(registrations []*store.Fact) map[store.Place]time.Time {
	deleted := map[store.Place]time.Time{}
	k.eachGiver(func(f *store.Fact, key store.Place) {
		switch {
		case isRegistration(f):
			delete(deleted, key)
		case f.Subject == events.SubjectFileDeleted && k.takenBack[f] == nil:
			deleted[key] = earliest(deleted[key], f.Time())
		}
	})
	// So it is after any deletion, of its project or tenant too, that stood when the id was registered at another key.
	for _, s := range k.spans {
		d := s.deletion
		next := registeredAfter(d, registrations)
		if next == 0 || next == len(registrations) || !s.standsAt(registrations[next].Time()) {
			continue
		}
		left, _ := keyOf(registrations[next-1])
		if taken, _ := keyOf(registrations[next]); taken != left {
			deleted[left] = earliest(deleted[left], d.Time())
		}
	}
	return deleted
}

// registeredAfter returns the index of the first of the ordered registrations that follows an event.
func registeredAfter(f *store.Fact, registrations []*store.Fact) int {
	return sort.Search(len(registrations), func(i int) bool { return compareGivers(registrations[i], f) > 0 })
}

// formerCutoff is until when a key was the file's, given the last event that named it.
func formerCutoff(last *store.Fact, registrations []*store.Fact, stands bool) time.Time {
	next := registeredAfter(last, registrations)
	if next == len(registrations) || stands && !isRegistration(last) {
		return last.Time()
	}
	return registrations[next].Time()
}

// artifacts returns what the givers named. Each that came with a former key carries that key's cut-off.
func (k fileKeys) artifacts(cutoff time.Time) []store.Artifact {
	cutoffs := k.formerCutoffs(cutoff)
	var all []store.Artifact
	// family has the key that each place was last named with, unless that ever was the current one.
	family := map[store.Place]store.Place{}
	k.eachGiver(func(f *store.Fact, key store.Place) {
		all = append(all, f.Artifacts...)
		if len(cutoffs) == 0 {
			return
		}
		for _, a := range f.Artifacts {
			if family[a.Place] != k.current {
				family[a.Place] = key
			}
		}
	})
	all = distinct(all)
	for i, a := range all {
		key := family[a.Place]
		if isPrimary(a) {
			key = a.Place
		}
		if until, former := cutoffs[key]; former {
			all[i].CutoffMicros = until.UnixMicro()
		}
	}
	return all
}

// declaredSize is the size that events gave for the object at the current key, as it was at the cut-off.
func (k fileKeys) declaredSize(cutoff time.Time) *int64 {
	var size *int64
	k.eachGiver(func(f *store.Fact, key store.Place) {
		if f.Size != nil && key == k.current && (size == nil || !f.Time().After(cutoff)) {
			size = f.Size
		}
	})
	return size
}
