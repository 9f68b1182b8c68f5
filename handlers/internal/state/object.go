package state

import (
	"cmp"

	"github.com/reaper/reaper/store"
)

// readObject reads one life of a key that a pointer left or a sweep found. The pointer may have
// come back in between, so every event counts and the latest deadline holds.
func readObject(ref store.Ref, facts []*store.Fact, scopes Scopes) reading {
	r := reading{known: len(facts) > 0, plan: store.Plan{Kind: store.Object, Pass: store.Main}}
	for _, f := range facts {
		r.plan.Artifacts = append(r.plan.Artifacts, f.Artifacts...)
		r.plan.CreatedAt = earliest(r.plan.CreatedAt, f.CreatedAt)
		r.plan.Size, r.plan.Unowned = cmp.Or(f.Size, r.plan.Size), r.plan.Unowned || f.Unowned
		r.spans = append(r.spans, span{deletion: f})
	}
	r.plan.Artifacts = distinct(r.plan.Artifacts)
	deletions := standing(scopes.rollBack(ref.Tenant, r.spans))
	r.deleteBy(deletions)
	for _, d := range deletions {
		r.deadline, r.plan.Cutoff, r.protects = latest(r.deadline, ownDeadline(d)), d.Time(), r.plan.Artifacts
	}
	return r
}
