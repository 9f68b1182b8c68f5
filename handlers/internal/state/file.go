package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// readFile reads one life of a file. Registration never undeletes, and the latest size wins.
func readFile(ref store.Ref, facts []*store.Fact, scopes Scopes) reading {
	var registered, transcoded time.Time
	var first *store.Fact
	r := reading{plan: store.Plan{Kind: store.File, Pass: store.Main, Rules: store.CurrentRules}}
	for _, f := range facts {
		r.plan.FileID = f.FileID
		if !givesArtifacts(f) {
			continue
		}
		first = cmp.Or(first, f)
		r.plan.ProjectID = cmp.Or(f.ProjectID, r.plan.ProjectID)
		r.plan.CreatedAt = earliest(r.plan.CreatedAt, f.CreatedAt)
		r.plan.Size = cmp.Or(f.Size, r.plan.Size)
		switch f.Subject {
		case events.SubjectFileCreated:
			registered, r.used = f.Time(), *cmp.Or(f.Size, &r.used)
		case events.SubjectTranscodeCompleted:
			transcoded = f.Time()
		}
	}
	if len(facts) == 0 {
		return r
	}
	// A scope's deletion that had ended before the file was heard of is not part of its story.
	r.scopeSpans = slices.DeleteFunc(scopes.spans(ref.Tenant, r.plan.ProjectID), func(s span) bool {
		return s.end != nil && s.end.Time().Before(facts[0].Time())
	})
	r.known = first != nil
	if !r.known {
		return r
	}
	own := scopes.rollBack(ref.Tenant, spans(facts, events.SubjectFileDeleted, events.SubjectFileRestored))
	r.keys = newFileKeys(facts, own)
	r.spans = byDeletionTime(slices.Concat(own, r.scopeSpans))
	r.keys.spans = r.spans
	if deletions := standing(r.spans); len(deletions) > 0 {
		r.deleteFile(deletions, followUses(first, r.keys, deletions, scopes.orders(ref.Tenant, r.plan.ProjectID)), registered)
		r.plan.PrefixCutoff = latest(r.plan.Cutoff, transcoded).Add(r.deletion.Safety)
		r.plan.KeySize = r.keys.declaredSize(r.plan.Cutoff)
		r.plan.Unregistered = len(standing(own)) > 0 && r.keys.current == store.Place{}
	}
	r.plan.Artifacts = r.keys.artifacts(r.plan.Cutoff)
	r.spare(facts, standingSuperseded(ref.Tenant, facts, scopes))
	return r
}

// deleteFile marks a file as deleted by the deletions that speak of the latest use of its id.
func (r *reading) deleteFile(all []*store.Fact, u uses, registered time.Time) {
	r.deleteBy(u.deletions)
	r.deadline = latest(r.deadline, u.floor, u.arrivalFloor)
	r.plan.NameReused = u.reused
	r.plan.Cutoff = cutoffOf(u.deletions, registered)
	if r.deletion.Rules < store.CurrentRules {
		// An upgrade must not delete more, and the first deletion used to set the cut-off for every key.
		r.plan.Cutoff = cutoffOf(all, registered)
	}
}

func byDeletionTime(all []span) []span {
	slices.SortStableFunc(all, func(a, b span) int { return a.deletion.Time().Compare(b.deletion.Time()) })
	return all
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
		if !isLink(f) {
			continue
		}
		// An upload that starts after the purge, or for whatever took the id, is not the deleted file's.
		afterPurge := l.purge != nil && f.Time().After(l.purge.ClaimedAt)
		if afterPurge || r.plan.NameReused != "" && f.Time().After(r.deletion.Time()) {
			all = append(all, Link{UploadID: f.UploadID})
		} else {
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

func isDerivative(a store.Artifact) bool { return a.Role == store.Derivative }

func isRegistration(f *store.Fact) bool { return f.Subject == events.SubjectFileCreated }
