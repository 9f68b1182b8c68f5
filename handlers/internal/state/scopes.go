package state

import (
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// Scopes holds the facts that bear on many items at once.
type Scopes struct {
	// Facts are those of projects and tenants.
	Facts map[store.Ref][]store.Fact
	// Restores are those of snapshots, by tenant or events.AllTenants.
	Restores map[string][]store.Fact
	// until hides what was applied after a claim.
	until time.Time
}

// seen returns, in order, the facts that had been applied by the claim, if there was one.
func (s Scopes) seen(facts []store.Fact) []*store.Fact {
	return slices.DeleteFunc(inOrder(facts), func(f *store.Fact) bool {
		return !s.until.IsZero() && f.Seen.After(s.until)
	})
}

// spans returns the deletions of a tenant and of one of its projects. A restore
// ends only those of its own scope.
func (s Scopes) spans(tenant, project string) []span {
	return s.rollBack(tenant, append(
		scopeSpans(store.Tenant, s.seen(s.Facts[store.Ref{Tenant: tenant, Kind: store.Tenant}])),
		scopeSpans(store.Project, s.seen(s.Facts[store.Ref{Tenant: tenant, Kind: store.Project, Name: project}]))...))
}

// orders returns those about a tenant and one of its projects, as far as they had been applied by the claim.
func (s Scopes) orders(tenant, project string) orders {
	facts := s.seen(s.Facts[store.Ref{Tenant: tenant, Kind: store.Tenant}])
	return ordersOf(append(facts, s.seen(s.Facts[store.Ref{Tenant: tenant, Kind: store.Project, Name: project}])...))
}

func scopeSpans(kind store.Kind, facts []*store.Fact) []span {
	if kind == store.Tenant {
		return spans(facts, events.SubjectTenantDeleted, events.SubjectTenantRestored)
	}
	return spans(facts, events.SubjectProjectDeleted, events.SubjectProjectRestored)
}

// rollBack ends the deletions that were undone, and those timed between a
// snapshot and its restore, except erasures. While the snapshot's time is
// unknown it counts as infinitely old.
func (s Scopes) rollBack(tenant string, all []span) []span {
	if len(all) == 0 {
		return all
	}
	var windows []window
	for _, r := range s.seen(slices.Concat(s.Restores[tenant], s.Restores[events.AllTenants])) {
		windows = append(windows, window{from: r.TakenAt, until: r.Time(), end: r})
	}
	endWithin(windows, all, func(d *store.Fact) (time.Time, bool) { return d.Time(), !d.Erase })
	return s.undo(tenant, all)
}

// undo ends the deletions that were stored within the window of a deletions.undone.
func (s Scopes) undo(tenant string, all []span) []span {
	if len(all) == 0 {
		return all
	}
	var windows []window
	for _, name := range []string{tenant, events.AllTenants} {
		facts := s.seen(s.Facts[store.Ref{Tenant: name, Kind: store.Tenant}])
		for _, u := range withSubject(facts, events.SubjectDeletionsUndone) {
			windows = append(windows, window{from: u.StartedAt, until: earliest(u.ExpiresAt, u.Stored), end: u})
		}
	}
	endWithin(windows, all, func(d *store.Fact) (time.Time, bool) { return d.Stored, true })
	return all
}

// readScope reads one life of a project or tenant. Its cleanup is the last of
// its scope: it cleans a tenant's namespaces and issues the final receipt.
func readScope(ref store.Ref, facts []*store.Fact, scopes Scopes) reading {
	r := reading{known: len(facts) > 0, plan: store.Plan{Kind: ref.Kind, Pass: store.Main, Rules: store.CurrentRules, ProjectID: ref.Name}}
	for _, f := range facts {
		for _, namespace := range f.Artifacts {
			uploads := store.Artifact{Place: namespace.Place, Role: store.Multipart, UploadID: store.AllUploads}
			r.plan.Artifacts = append(r.plan.Artifacts, namespace, uploads)
		}
	}
	r.plan.Artifacts = distinct(r.plan.Artifacts)
	r.spans = scopes.rollBack(ref.Tenant, scopeSpans(ref.Kind, facts))
	deletions := standing(r.spans)
	if len(deletions) == 0 {
		return r
	}
	r.deleteBy(deletions)
	last := deletions[len(deletions)-1]
	if last.Time().After(r.deadline) {
		// It is deleted again, so the name may have been a new account's.
		r.deadline = latest(r.deadline, ownDeadline(last))
	}
	if last.Rules < store.CurrentRules {
		r.plan.SparesUploads = ref.Kind == store.Tenant
	} else {
		r.plan.PrefixCutoff = latest(r.deadline, ownDeadline(last)).Add(last.UploadSafety)
	}
	return r
}

// standAsScope says whether the scope's deletion stands. Unlike a file's, it
// outlasts the purge and can be ended afterwards, for the files still to come.
func (s *State) standAsScope(ref store.Ref, record store.Record, scopes Scopes) {
	all := scopes.rollBack(ref.Tenant, scopeSpans(ref.Kind, inOrder(record.Facts)))
	s.SharesFrom, s.DeletedAt = micros(sharesFrom(life{}, reading{spans: all})), time.Time{}
	if deletions := standing(all); len(deletions) > 0 {
		s.DeletedAt = micros(deletions[0].Time())
	}
}
