package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// readUpload reads one life of an upload. It ends by being abandoned, by the
// deletion of its file (parents), by expiring, or by completing.
func readUpload(ref store.Ref, facts, parents []*store.Fact, scopes Scopes) reading {
	// An upload that starts long after its tenant's deletion may be a new account's.
	scopeOrders := scopes.orders(ref.Tenant, "")
	parents = slices.Concat(parents, slices.DeleteFunc(standing(scopes.spans(ref.Tenant, "")), func(d *store.Fact) bool {
		return len(facts) > 0 && scopeOrders.afterScopeEnded(d, facts[0].Time())
	}))
	r := reading{plan: store.Plan{Kind: store.Upload, Pass: store.Main, Rules: store.CurrentRules}}
	var started, abandoned, completed, last *store.Fact
	var expires time.Time
	undone := map[*store.Fact]bool{}
	for _, f := range facts {
		if f.Subject != events.SubjectFileCreated && f.Subject != events.SubjectUploadStarted {
			r.spans = append(r.spans, span{deletion: f})
		}
	}
	for _, s := range scopes.undo(ref.Tenant, r.spans) {
		undone[s.deletion] = s.end != nil
	}
	for _, f := range facts {
		switch f.Subject {
		case events.SubjectFileCreated:
			completed = f
			continue
		case events.SubjectUploadStarted:
			started = f
		default:
			if undone[f] {
				continue
			}
			abandoned = cmp.Or(abandoned, f)
		}
		last, expires = f, latest(expires, f.ExpiresAt)
		r.plan.Artifacts = append(r.plan.Artifacts, f.Artifacts...)
		r.plan.UploadID, r.plan.FileID = f.UploadID, cmp.Or(f.FileID, r.plan.FileID)
	}
	r.known = len(r.spans) > 0
	if last == nil {
		return r
	}
	r.known, r.plan.Artifacts, r.plan.Quiet = true, distinct(r.plan.Artifacts), cmp.Or(last.Quiet, last.Safety)
	r.plan.Swept, r.plan.Unowned = last.Subject == SweptUpload, last.Unowned

	for _, p := range parents {
		r.plan.ProjectID = cmp.Or(r.plan.ProjectID, p.ProjectID)
	}
	r.deletion = abandoned
	if abandoned == nil && completed == nil && len(parents) > 0 {
		r.deletion = parents[0]
	}
	if r.deletion != nil {
		r.plan.EventID, r.plan.Trace, r.plan.Cutoff = r.deletion.EventID, r.deletion.Trace, r.deletion.Time()
	} else if r.plan.Cutoff = expires; completed != nil {
		r.plan.Cutoff = completed.Time()
	}
	switch ended := cmp.Or(r.deletion, completed); {
	case !expires.IsZero():
		r.deadline = safetyDeadline(last, expires)
	case ended != nil:
		r.deadline = safetyDeadline(last, latest(ended.Stored, last.Stored))
	}

	if completed != nil {
		r.complete(completed, abandoned != nil)
		return r
	}
	if started != nil && started.Size != nil {
		r.reserved, r.plan.Size = *started.Size, started.Size
	}
	if r.deletion == nil {
		r.protects = without(r.plan.Artifacts, isMultipart)
	}
	return r
}

// complete cancels the abort. The staging key still goes, unless the file has
// taken it over and nobody asked for its removal.
func (r *reading) complete(file *store.Fact, abandoned bool) {
	r.plan.FileID, r.plan.ProjectID = file.FileID, file.ProjectID
	takenOver := map[store.Place]bool{}
	for _, a := range file.Artifacts {
		takenOver[a.Place] = !abandoned
	}
	r.plan.Artifacts = without(r.plan.Artifacts, isMultipart)
	r.takenOver = without(r.plan.Artifacts, func(a store.Artifact) bool { return !takenOver[a.Place] })
	r.plan.Artifacts = without(r.plan.Artifacts, func(a store.Artifact) bool { return takenOver[a.Place] })
	if !slices.ContainsFunc(r.plan.Artifacts, store.Artifact.Deletable) {
		r.deadline, r.deletion, r.doneAt = time.Time{}, nil, file.Stored
	}
}
