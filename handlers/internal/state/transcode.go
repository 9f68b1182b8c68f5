package state

import "github.com/reaper/reaper/store"

// readTranscode reads one life of a failed attempt. Where several events
// disagree, it takes the narrowest window and the latest deadline.
func readTranscode(ref store.Ref, facts []*store.Fact, scopes Scopes) reading {
	r := reading{plan: store.Plan{Kind: store.Transcode, Pass: store.Main, Rules: store.CurrentRules}}
	for _, f := range facts {
		r.known, r.spans = true, append(r.spans, span{deletion: f})
	}
	facts = standing(scopes.undo(ref.Tenant, r.spans))
	if len(facts) == 0 {
		return r
	}
	r.deleteBy(facts[:1])
	r.plan.FileID, r.plan.AttemptID = facts[0].FileID, facts[0].AttemptID
	r.deadline = safetyDeadline(facts[0], facts[0].Stored)
	for _, f := range facts {
		r.plan.Artifacts = append(r.plan.Artifacts, f.Artifacts...)
		r.plan.StartedAt = latest(r.plan.StartedAt, f.StartedAt)
		r.deadline = latest(r.deadline, safetyDeadline(f, f.Stored))
	}
	r.plan.Artifacts = distinct(r.plan.Artifacts)
	return r
}
