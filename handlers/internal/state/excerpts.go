package state

import (
	"slices"

	"github.com/reaper/reaper/store"
)

// excerpts picks from a life, other than a file's, the few facts that a late pass depends on. Reading
// them gives the same plan as reading the whole life, for the artifacts asked about.
//
// This holds because each field of a plan comes from the first or last fact of
// some class, or from the one with the most extreme time. A rule that depends on
// other facts must add them here; TestExcerptsReadLikeTheWholeLife checks that.
type excerpts struct {
	landmarks []*store.Fact
	// namings has, for each role of an artifact, the last fact of each class that names it.
	namings map[slot][]naming
}

// class is what the readers tell facts apart by.
type class struct {
	subject                   string
	takenBack, erase, unowned bool
	hasProject, hasFile       bool
}

// slot is an artifact whatever its role.
type slot struct {
	place    store.Place
	uploadID string
}

type naming struct {
	class *landmarks
	role  store.Role
	fact  *store.Fact
}

// landmarks are the facts of one class that can decide a field of the plan.
type landmarks struct {
	first, last                            *store.Fact
	firstCreated, lastStarted, lastExpires *store.Fact
}

// add takes the next fact in order of time.
func (m *landmarks) add(f *store.Fact) {
	m.last = f
	if !earliest(m.firstCreated.CreatedAt, f.CreatedAt).Equal(m.firstCreated.CreatedAt) {
		m.firstCreated = f
	}
	if f.StartedAt.After(m.lastStarted.StartedAt) {
		m.lastStarted = f
	}
	if f.ExpiresAt.After(m.lastExpires.ExpiresAt) {
		m.lastExpires = f
	}
}

// newExcerpts indexes the ordered facts of a life, given its deletions.
func newExcerpts(facts []*store.Fact, deletions []span) excerpts {
	takenBack := map[*store.Fact]bool{}
	for _, s := range deletions {
		takenBack[s.deletion] = s.end != nil
	}
	e := excerpts{namings: map[slot][]naming{}}
	classes := map[class]*landmarks{}
	for _, f := range facts {
		c := class{f.Subject, takenBack[f], f.Erase, f.Unowned, f.ProjectID != "", f.FileID != ""}
		if classes[c] == nil {
			classes[c] = &landmarks{f, f, f, f, f}
		}
		classes[c].add(f)
		for _, a := range f.Artifacts {
			e.name(slot{a.Place, a.UploadID}, naming{classes[c], a.Role, f})
		}
	}
	for _, m := range classes {
		e.landmarks = append(e.landmarks, m.first, m.last, m.firstCreated, m.lastStarted, m.lastExpires)
	}
	return e
}

func (e excerpts) name(s slot, n naming) {
	others := slices.DeleteFunc(e.namings[s], func(old naming) bool { return old.class == n.class && old.role == n.role })
	e.namings[s] = append(others, n)
}

// with returns the excerpt and the late fact, in order. Of the life's artifacts
// it has only those at the places of the wanted ones.
func (e excerpts) with(late *store.Fact, wanted []store.Artifact) []*store.Fact {
	chosen := map[*store.Fact][]store.Artifact{}
	for _, f := range e.landmarks {
		chosen[f] = nil
	}
	for _, a := range wanted {
		for _, n := range e.namings[slot{a.Place, a.UploadID}] {
			a.Role = n.role
			chosen[n.fact] = append(chosen[n.fact], a)
		}
	}
	facts := []*store.Fact{late}
	for f, artifacts := range chosen {
		trimmed := *f
		trimmed.Artifacts = artifacts
		facts = append(facts, &trimmed)
	}
	slices.SortFunc(facts, compareFacts)
	return facts
}
