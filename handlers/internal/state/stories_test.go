package state

import (
	"fmt"
	"math/rand/v2"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// story is an item's record and the facts of the scopes around it.
type story struct {
	ref    store.Ref
	record store.Record
	scopes Scopes
}

var (
	kindsWithLives = []store.Kind{store.File, store.Upload, store.Transcode, store.Object, store.Project, store.Tenant}
	subjectsOf     = map[store.Kind][]string{
		store.File: {events.SubjectFileCreated, deleted, deleted, restored, events.SubjectTranscodeCompleted,
			events.SubjectUploadStarted},
		store.Upload:    {events.SubjectUploadStarted, events.SubjectUploadAbandoned, events.SubjectFileCreated, SweptUpload},
		store.Transcode: {events.SubjectTranscodeFailed},
		store.Object:    {events.SubjectObjectSuperseded, SweptObject},
		store.Project:   {events.SubjectProjectDeleted, events.SubjectProjectRestored},
		store.Tenant:    {events.SubjectTenantDeleted, events.SubjectTenantRestored, events.SubjectDeletionsUndone},
		store.HoldKind:  {events.SubjectHoldPlaced, events.SubjectHoldReleased},
	}
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// storyFacts draws from few times and names, so that ties and overlaps are common.
func storyFacts(r *rand.Rand, most int, subjects ...string) []store.Fact {
	roles := []store.Role{store.Primary, store.Derivative, store.Staging, store.Source, store.Multipart, store.Output}
	facts := make([]store.Fact, r.IntN(most+1))
	for i := range facts {
		f := randomFact(r, subjects, i)
		f.Stored = at(r.IntN(12))
		f.Seen = f.Stored.Add(*grace(r.IntN(6)))
		f.FileID = oneOf(r, "", "f", "g")
		f.Unowned = r.IntN(8) == 0
		f.CreatedAt = oneOf(r, f.CreatedAt, at(r.IntN(12)))
		f.StartedAt = oneOf(r, f.StartedAt, at(r.IntN(12)))
		f.TakenAt = oneOf(r, f.TakenAt, at(r.IntN(12)))
		for j := range f.Artifacts {
			a := &f.Artifacts[j]
			a.Key = fmt.Sprint("t/", r.IntN(6))
			a.Prefix = r.IntN(6) == 0
			a.Role = oneOf(r, roles...)
			if a.Role == store.Multipart && f.Subject != events.SubjectFileCreated {
				a.UploadID = oneOf(r, "m", "n")
			}
		}
		if f.Subject == restored || f.Subject == events.SubjectProjectRestored ||
			f.Subject == events.SubjectTenantRestored || f.Subject == events.SubjectDeletionsUndone {
			f.Artifacts = nil
		}
		facts[i] = f
	}
	return facts
}

func randomStory(r *rand.Rand, kind store.Kind) story {
	s := story{ref: store.Ref{Tenant: "t", Kind: kind, Name: "f"}}
	s.record.Facts = storyFacts(r, 40, subjectsOf[kind]...)
	if kind == store.Object {
		// Every event about an object names its key, and whatever else it names is a derivative.
		for i, f := range s.record.Facts {
			for j := range f.Artifacts {
				f.Artifacts[j].Role, f.Artifacts[j].UploadID = store.Derivative, ""
			}
			own := store.Artifact{Role: store.Primary, Place: store.Place{Bucket: "b", Key: "t/own"}}
			s.record.Facts[i].Artifacts = append(f.Artifacts, own)
		}
	}
	s.record.Parents = storyFacts(r, 1, deleted)
	for i := range r.IntN(3) {
		purge := store.Purge{Part: fmt.Sprint("main@", i), ClaimedAt: at(3 + 6*i + r.IntN(6))}
		if r.IntN(3) > 0 {
			purge.FinishedAt = purge.ClaimedAt.Add(*grace(r.IntN(3)))
			purge.Kept = oneOf(r, nil, []events.Kept{{Bucket: "b", Key: "t/1", Reason: referenced}})
		}
		s.record.Purges = append(s.record.Purges, purge)
	}
	s.scopes.Facts = map[store.Ref][]store.Fact{
		{Tenant: "t", Kind: store.Tenant}:               storyFacts(r, 3, subjectsOf[store.Tenant]...),
		{Tenant: "t", Kind: store.Project, Name: "p"}:   storyFacts(r, 3, subjectsOf[store.Project]...),
		{Tenant: events.AllTenants, Kind: store.Tenant}: storyFacts(r, 2, events.SubjectDeletionsUndone),
	}
	s.scopes.Restores = map[string][]store.Fact{"t": storyFacts(r, 2, events.SubjectSnapshotRestored)}
	return s
}
