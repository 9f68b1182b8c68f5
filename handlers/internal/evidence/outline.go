package evidence

import (
	"cmp"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// Outline is evidence about all of a cleanup's open artifacts, with nothing asked yet.
func (c *Collector) Outline(cleanup *store.Cleanup) *guard.Evidence {
	return c.outline(cleanup, func(int) bool { return true })
}

// outline has the chosen ones of the open artifacts and, if any of them may be
// kept along with a primary object, every primary object.
func (c *Collector) outline(cleanup *store.Cleanup, chosen func(index int) bool) *guard.Evidence {
	artifacts := cleanup.Plan.Artifacts
	followers := false
	for i, a := range artifacts {
		followers = followers || guard.Follows(a) && guard.Open(cleanup, i) && chosen(i)
	}
	e := &guard.Evidence{At: time.Now()}
	for i, a := range artifacts {
		if guard.Open(cleanup, i) && chosen(i) || followers && a.IsPrimary() {
			b := c.Buckets[a.Bucket]
			sighting := guard.Sighting{Artifact: a, Index: i, UniqueKeys: b.UniqueKeys, UnusedGrace: b.UnusedGrace()}
			e.Sightings = append(e.Sightings, sighting)
		}
	}
	return e
}

// nextUp chooses the open artifacts that the next rounds deal with: about a
// batch's worth, with the primary objects last.
func nextUp(cleanup *store.Cleanup) func(index int) bool {
	var chosen store.IndexSet
	room := store.BatchWeight
	for _, primaries := range []bool{false, true} {
		for i, a := range cleanup.Plan.Artifacts {
			if room > 0 && a.IsPrimary() == primaries && guard.Open(cleanup, i) {
				chosen.Add(i)
				room -= store.Plan{Artifacts: []store.Artifact{a}}.Weight()
			}
		}
	}
	return chosen.Has
}

// withTraits fills in how each bucket of the plan treats versions.
func (in *Inspector) withTraits(plan *store.Plan, e *guard.Evidence) error {
	for _, a := range plan.Artifacts {
		b, err := in.Bucket(a.Bucket)
		if err != nil {
			return err
		}
		versioned, err := in.traits[a.Bucket].versioned()
		if err != nil {
			return err
		}
		leavesCopy := b.SoftDelete || versioned && !b.erases(plan)
		e.Versioned = e.Versioned || leavesCopy && a.Deletable()
	}
	for i := range e.Sightings {
		s := &e.Sightings[i]
		versioned, _ := in.traits[s.Bucket].versioned() // it answered above
		s.Erasing = versioned && in.Buckets[s.Bucket].erases(plan)
	}
	return nil
}

// sightingOf finds what some evidence, which may be nil, says of an artifact.
func sightingOf(e *guard.Evidence, index int) (guard.Sighting, bool) {
	if e == nil {
		return guard.Sighting{}, false
	}
	i, found := slices.BinarySearchFunc(e.Sightings, index, func(s guard.Sighting, index int) int {
		return cmp.Compare(s.Index, index)
	})
	if !found {
		return guard.Sighting{}, false
	}
	return e.Sightings[i], e.Sightings[i].Asked()
}
