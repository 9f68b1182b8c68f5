package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// readFile reads one life of a file. Registration never undeletes, artifacts
// accumulate, and the latest size wins.
func readFile(ref store.Ref, facts []*store.Fact, scopes Scopes) reading {
	var registered time.Time
	r := reading{plan: store.Plan{Kind: store.File, Pass: store.Main}}
	for _, f := range facts {
		r.plan.FileID = f.FileID
		if f.Subject == events.SubjectFileRestored || isLink(f) {
			continue
		}
		r.known = true
		r.plan.Artifacts = append(r.plan.Artifacts, f.Artifacts...)
		r.plan.ProjectID = cmp.Or(f.ProjectID, r.plan.ProjectID)
		r.plan.CreatedAt = earliest(r.plan.CreatedAt, f.CreatedAt)
		r.plan.Size = cmp.Or(f.Size, r.plan.Size)
		if f.Subject == events.SubjectFileCreated {
			registered, r.used = f.Time(), *cmp.Or(f.Size, &r.used)
		}
	}
	r.plan.Artifacts = distinct(r.plan.Artifacts)
	r.protects = without(r.plan.Artifacts, isMultipart)
	if !r.known {
		return r
	}
	own := scopes.rollBack(ref.Tenant, spans(facts, events.SubjectFileDeleted, events.SubjectFileRestored))
	// A scope's deletion that had ended before the file was heard of is not part of its story.
	wide := slices.DeleteFunc(scopes.spans(ref.Tenant, r.plan.ProjectID), func(s span) bool {
		return s.end != nil && s.end.Time().Before(facts[0].Time())
	})
	r.spans = slices.SortedStableFunc(slices.Values(append(own, wide...)), func(a, b span) int {
		return a.deletion.Time().Compare(b.deletion.Time())
	})
	r.deleteBy(standing(r.spans))
	if mine := standing(own); len(mine) > 0 {
		r.plan.Cutoff = earliest(mine[0].Time(), latest(r.plan.Cutoff, registered))
		r.plan.Unregistered = !slices.ContainsFunc(r.plan.Artifacts, isPrimary)
	} else if r.deletion != nil {
		// A file registered after its scope's deletion was also written after it.
		r.plan.Cutoff = latest(r.plan.Cutoff, registered)
	}
	return r
}

// Link ties an upload to the file that it writes.
type Link struct {
	UploadID string
	// Deletion abandons the upload; it is nil while the file lives.
	Deletion *store.Fact
}

func links(l life, r reading) []Link {
	var all []Link
	for _, f := range slices.Concat(l.facts, l.late) {
		// An upload that starts after the purge is for the id's next life.
		if isLink(f) && l.purge != nil && f.Time().After(l.purge.ClaimedAt) {
			all = append(all, Link{UploadID: f.UploadID})
		} else if isLink(f) {
			all = append(all, Link{f.UploadID, r.deletion})
		}
	}
	return all
}

func isLink(f *store.Fact) bool {
	return f.Subject == events.SubjectUploadStarted
}

func isPrimary(a store.Artifact) bool   { return a.Role == store.Primary }
func isMultipart(a store.Artifact) bool { return a.Role == store.Multipart }
