package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// foresee asks the purge's own decision about the cleanups that candidates would
// get. It drops those that would be kept, and says of the others what they would
// wait for once their grace has passed.
func (s *run) foresee(
	ctx context.Context, candidates []Finding, factOf func(Finding, time.Time) Placed,
) ([]Finding, error) {
	if len(candidates) == 0 {
		return nil, nil
	}
	subjects := make([]*evidence.Subject, len(candidates))
	for i, f := range candidates {
		placed := factOf(f, s.began)
		wanted := state.Of(placed.Ref, store.Record{Facts: []store.Fact{placed.Fact}}, state.Scopes{}).Lives[0].Cleanup
		c := &store.Cleanup{Tenant: f.Tenant, Part: wanted.Part, Plan: wanted.Plan, Deadline: wanted.Deadline}
		subjects[i] = &evidence.Subject{Cleanup: c, Evidence: s.Evidence.Outline(c)}
	}
	if err := s.Evidence.FindReferrers(ctx, subjects, s.began); err != nil {
		return nil, err
	}
	conditions, err := s.Evidence.Conditions(ctx, subjects)
	if err != nil {
		return nil, err
	}
	var standing []Finding
	for i, f := range candidates {
		question := conditions.Case(subjects[i].Cleanup)
		question.Evidence = subjects[i].Evidence
		if question.Evidence.Err != nil {
			return nil, question.Evidence.Err
		}
		decision := guard.Decide(question)
		if slices.ContainsFunc(decision.Verdicts, func(v guard.Verdict) bool { return v.Action == guard.Keep }) {
			continue
		}
		first := slices.IndexFunc(decision.Waits, func(w guard.Wait) bool { return w.Reason != guard.Grace })
		if first >= 0 {
			f.WaitsFor = decision.Waits[first].Reason
		}
		standing = append(standing, f)
	}
	return standing, nil
}
