package evidence

import (
	"context"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// Absent returns those of the chosen artifacts of which storage says that it
// holds nothing. One that it could not ask about in time is not among them.
func (in *Inspector) Absent(ctx context.Context, subject *Subject, chosen func(index int) bool) map[store.Place]bool {
	// With no progress, every listing starts at its beginning.
	fresh := &Subject{Cleanup: &store.Cleanup{Tenant: subject.Tenant, Plan: subject.Plan}}
	q := &inquiry{Subject: fresh, draft: &guard.Evidence{}}
	for i, a := range q.Plan.Artifacts {
		if a.Deletable() && chosen(i) {
			q.draft.Sightings = append(q.draft.Sightings, guard.Sighting{Artifact: a, Index: i})
		}
	}
	if len(q.draft.Sightings) == 0 || in.withTraits(&q.Plan, q.draft) != nil {
		return nil
	}
	requests := make([]request, len(q.draft.Sightings))
	for i := range requests {
		requests[i] = request{inquiry: q, sighting: &q.draft.Sightings[i], next: true}
	}
	in.ask(ctx, requests)
	absent := map[store.Place]bool{}
	for _, s := range q.draft.Sightings {
		absent[s.Place] = s.Asked() && len(s.Objects) == 0 && !s.Hidden
	}
	return absent
}
