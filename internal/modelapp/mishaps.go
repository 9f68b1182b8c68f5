package modelapp

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/reaper/reaper/events"
)

// backup is a snapshot of the database.
type backup struct {
	database
	id                 string
	takenAt, expiresAt time.Time
}

// backedUp returns the files that live in a snapshot that is still retained.
func (a *app) backedUp() []*file {
	if a.backup == nil || !a.now.Before(a.backup.expiresAt) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(a.backup.files), func(f *file) bool { return !f.lives() })
}

func (d database) clone() database {
	var c database
	copies := map[*scope]*scope{}
	for _, s := range d.scopes {
		copies[s] = new(*s)
		c.scopes = append(c.scopes, copies[s])
	}
	for _, f := range d.files {
		f = new(*f)
		f.tenant = copies[f.tenant]
		f.project = copies[f.project]
		c.files = append(c.files, f)
	}
	return c
}

func (a *app) takeSnapshot() {
	if len(a.backedUp()) > 0 || a.liveFile(anyFile) == nil {
		return
	}
	meta := a.meta(a.Tenant)
	a.backup = &backup{a.clone(), "s" + strconv.Itoa(a.next()), meta.Time, meta.Time.Add(2 * a.Grace)}
	a.did(takesSnapshot, a.backup.id)
	a.send(events.SnapshotTaken{Meta: meta, SnapshotID: a.backup.id, TakenAt: meta.Time,
		ExpiresAt: a.backup.expiresAt})
}

// restoreSnapshot puts the database back. It forgets all that was added since, without an event.
func (a *app) restoreSnapshot() {
	if len(a.backedUp()) == 0 || !a.inTimeFor(a.backup.expiresAt) {
		return
	}
	a.did(restoresSnapshot, a.backup.id)
	a.send(events.SnapshotRestored{Meta: a.meta(a.Tenant), SnapshotID: a.backup.id, TakenAt: a.backup.takenAt})
	before := a.database
	a.database = a.backup.clone()
	for _, o := range a.objects {
		if !holds(a.backedUp(), o) {
			allow(untold, o)
		}
	}
	for _, u := range a.uploads {
		u.leeway = untold
	}
	for i, f := range a.files {
		f.allow(mayLookAlive)
		f.replaced = nil
		if !f.lives() {
			// What was in the trash may have been emptied or restored since.
			f.deletedAt = a.backup.takenAt
			f.trashedUntil = a.backup.takenAt
			f.idTaken = before.files[i].idTaken
			f.keepsID = before.files[i].keepsID
			continue
		}
		f.supplied = f.supplied && before.files[i].original == f.original && !before.files[i].idTaken
		// Reaper has heard of newer keys and projects for this id, so it must hear of these again.
		if f.registered && !f.supplied {
			a.register(f)
		}
	}
	// A project or tenant that was restored since stays so, as Reaper has been told.
	for i, s := range a.scopes {
		if !before.scopes[i].deletedAt.Equal(s.deletedAt) {
			s.deletedAt = time.Time{}
		}
	}
}

// badDeploy publishes a deletion that the application does not mean, and takes it back within the grace.
func (a *app) badDeploy() {
	f := a.liveFile(anyFile)
	if f == nil {
		return
	}
	// The file that it names by mistake is one that no event protects, if there is one.
	victim := cmp.Or(a.liveFile(func(v *file) bool { return v != f && !v.mentioned }), a.liveFile(anyFile))
	f.allow(mayStay)
	victim.allow(mayStay)
	if f.registered && f != victim && a.oneIn(2) {
		a.did(restoresDeploy, f.String())
		a.send(events.FileDeleted{Meta: a.meta(a.Tenant), FileID: f.id, Key: victim.original.key})
		a.wait(a.upTo(a.Grace / 2))
		a.sendRestore(f)
		return
	}
	a.did(undoesDeploy, f.String())
	since := a.tick()
	a.publish(delivery{event: a.wrongDeletion(f, victim)})
	until := a.tick()
	a.wait(a.upTo(a.Grace / 2))
	a.send(events.DeletionsUndone{Meta: a.meta(a.Tenant), Since: since, Until: until})
	if mayShare(f) && a.oneIn(3) {
		a.shareWith(f)
	}
}

func (a *app) wrongDeletion(f, victim *file) events.Event {
	wrongDerivatives := []events.Artifact{{Key: victim.original.key}}
	switch a.random.IntN(6) {
	case 0:
		return events.FileDeleted{Meta: a.meta(a.Tenant), FileID: f.id, Key: victim.original.key}
	case 1, 4:
		f.named = true
		return events.FileDeleted{Meta: a.meta(a.Tenant), FileID: f.id, Key: f.original.key,
			Derivatives: wrongDerivatives}
	case 2:
		return events.ObjectSuperseded{Meta: a.meta(a.Tenant), FileID: f.id, Key: f.original.key,
			Derivatives: wrongDerivatives}
	case 3:
		if f.project != nil {
			return a.scopeDeletion(f.project)
		}
	}
	return a.scopeDeletion(f.tenant)
}
