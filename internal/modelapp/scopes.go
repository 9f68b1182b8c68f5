package modelapp

import (
	"slices"
	"time"

	"github.com/reaper/reaper/events"
)

func (s *scope) String() string {
	if s.project == "" {
		return "tenant " + s.tenant
	}
	return "project " + s.project
}

// current returns the latest scope of a name, or nil.
func (a *app) current(tenant, project string) *scope {
	for _, s := range slices.Backward(a.scopes) {
		if s.tenant == tenant && s.project == project {
			return s
		}
	}
	return nil
}

// liveScope returns the tenant or project of a name, and makes it if the name is free. Otherwise it returns nil.
//
// Limit: until upload_safety after its deadline, a new file passes for the deleted scope's.
// So the name rests that long.
func (a *app) liveScope(tenant, project string) *scope {
	old := a.current(tenant, project)
	if old != nil && !old.deleted() {
		return old
	}
	s := &scope{tenant: tenant, project: project}
	if old != nil {
		stored, isStored := a.storedAt[old.deletion]
		if !isStored || !a.now.After(stored.Add(a.Grace+a.UploadSafety)) {
			return nil
		}
		a.did(reusesScope, s.String())
		s.reused = true
		a.allowWithin(old, mayStay)
	}
	a.scopes = append(a.scopes, s)
	return s
}

func (a *app) allowWithin(s *scope, l leeway) {
	for _, f := range a.files {
		if f.tenant == s || f.project == s {
			f.allow(l)
		}
	}
	for _, u := range a.uploads {
		if u.tenant == s {
			u.leeway = max(u.leeway, l)
		}
	}
}

func (a *app) scopeDeletion(s *scope) events.Event {
	if s.project == "" {
		return events.TenantDeleted{Meta: a.meta(s.tenant)}
	}
	return events.ProjectDeleted{Meta: a.meta(s.tenant), ProjectID: s.project}
}

// reachable reports that a scope is a tenant, or lies in one that is not deleted.
func (a *app) reachable(s *scope) bool { return s.project == "" || !a.current(s.tenant, "").deleted() }

func (a *app) deleteScope() {
	s := pick(a, a.scopes, func(s *scope) bool { return !s.deleted() && a.reachable(s) })
	if s == nil || len(a.files) < 2 {
		return
	}
	a.trashScope(s)
}

// restoreInDeletedScope takes a file out of the trash just after its project was deleted.
func (a *app) restoreInDeletedScope() {
	f := a.liveFile(func(f *file) bool { return f.project != nil })
	if f == nil {
		return
	}
	a.trash(f)
	a.trashScope(f.project)
	a.restoreFile()
}

func (a *app) trashScope(s *scope) {
	a.did(deletesScope, s.String())
	e := a.scopeDeletion(s)
	s.deletedAt = e.Metadata().Time
	s.deletion = e.Metadata().ID
	a.send(e)
}

func (a *app) inGrace(s *scope) bool {
	return s.deleted() && a.reachable(s) && a.inTimeFor(s.deletedAt.Add(a.Grace))
}

func (a *app) restoreScope() {
	s := pick(a, a.scopes, a.inGrace)
	if s == nil {
		return
	}
	a.did(restoresScope, s.String())
	s.deletedAt = time.Time{}
	// A restore takes back the deletions of all that have had the name.
	for _, old := range a.scopes {
		if old != s && old.tenant == s.tenant && old.project == s.project {
			a.allowWithin(old, untold)
		}
	}
	if s.project == "" {
		a.send(events.TenantRestored{Meta: a.meta(s.tenant)})
	} else {
		a.send(events.ProjectRestored{Meta: a.meta(s.tenant), ProjectID: s.project})
	}
}

// uploadIntoDeleted finishes an upload after its project or tenant was deleted. The file goes straight to the trash.
func (a *app) uploadIntoDeleted() {
	s := pick(a, a.scopes, a.inGrace)
	if s == nil {
		return
	}
	f := a.newFile(a.current(s.tenant, ""), false)
	f.registered = true
	if s.project != "" {
		f.project = s
	}
	a.did(uploadsIntoDeleted, "file "+f.id+" in "+s.String())
	a.add(f, a.write(a.freshKey(f.tenant), mustGo))
}
