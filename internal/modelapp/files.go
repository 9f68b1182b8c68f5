package modelapp

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/reaper/reaper/events"
)

func (a *app) liveFile(fits func(*file) bool) *file {
	return pick(a, a.files, func(f *file) bool { return f.lives() && fits(f) })
}

func anyFile(*file) bool { return true }

func (a *app) freshKey(tenant *scope) string { return fmt.Sprintf("%s/o/%d", tenant.tenant, a.next()) }

func (f *file) folder() string { return f.tenant.tenant + "/hls/" + f.id + "/" }

func (f *file) projectID() string {
	if f.project == nil {
		return ""
	}
	return f.project.project
}

// newFile is a row that has no bytes yet. Only a registered file can be in a project.
func (a *app) newFile(tenant *scope, registered bool) *file {
	f := &file{id: strconv.Itoa(a.next()), tenant: tenant, registered: registered, thumbnailByID: a.oneIn(2)}
	if registered && a.oneIn(2) {
		f.project = a.liveScope(tenant.tenant, "p")
	}
	return f
}

// add makes a file of its original, with or without a thumbnail.
func (a *app) add(f *file, original *object) {
	original.isOriginal = true
	f.original = original
	f.keys = []string{original.key}
	if a.oneIn(2) {
		a.drawThumbnail(f)
	}
	f.createdAt = a.now
	if f.tenant.reused || f.project != nil && f.project.reused {
		f.allow(mayStay)
	}
	f.allow(max(f.leeway, original.leeway))
	a.files = append(a.files, f)
	if f.registered {
		a.register(f)
	}
}

// register tells Reaper of a file's current key.
//
// Limit: until that is stored, all that is said of a reused id is taken to be about the old file. So it is not late.
// Nor is one that alone protects a thumbnail; see drawThumbnail.
func (a *app) register(f *file) {
	if f.predecessor != nil || f.tookThumbnail {
		a.publish(delivery{event: a.registration(f)})
	} else {
		a.send(a.registration(f))
	}
}

func (a *app) drawThumbnail(f *file) {
	key := f.original.key + ".jpg"
	if f.thumbnailByID {
		key = f.tenant.tenant + "/thumbs/" + f.id + ".jpg"
	}
	// Limit: a derivative that a deletion names by its key has no write time of its own. It is kept only
	// with the deleted file's key, or by a registration. So no file takes that name unannounced and alone.
	anothers := func(other *file) bool {
		return other.thumbnail != nil && other.thumbnail.key == key &&
			other != f && other.original.key != f.original.key
	}
	// A name that a file carried to another key stays with that key, even once the file has a newer thumbnail.
	carriedOff := func(o *object) bool { return o.key == key && o.carriedBy != nil && o.carriedBy != f }
	taken := slices.ContainsFunc(a.files, anothers) || slices.ContainsFunc(a.objects, carriedOff)
	f.tookThumbnail = taken && f.registered
	if taken && !f.registered {
		key = a.freshKey(f.tenant) + ".jpg"
	}
	f.thumbnail = a.write(key, f.leeway)
}

func (f *file) carryThumbnail() {
	if f.thumbnail != nil {
		f.thumbnail.carriedBy = f
	}
}

func (f *file) derivatives() []events.Artifact {
	var all []events.Artifact
	if f.thumbnail != nil {
		all = append(all, events.Artifact{Key: f.thumbnail.key})
	}
	if len(f.segments) > 0 {
		all = append(all, events.Artifact{Prefix: f.folder()})
	}
	return all
}

func (a *app) registration(f *file) events.FileCreated {
	f.registered = true
	f.noteNamed()
	return events.FileCreated{Meta: a.meta(f.tenant.tenant), FileID: f.id, ProjectID: f.projectID(),
		Key: f.original.key, SizeBytes: new(f.original.size), Derivatives: f.derivatives()}
}

func (f *file) noteNamed() {
	f.named = true
	f.supplied = true
	f.mentioned = true
}

// upload adds a file, which may take the id or the key of one that was deleted.
func (a *app) upload() {
	var free *object
	if a.oneIn(3) {
		free = pick(a, a.objects, a.keyIsFree)
	}
	a.uploadOver(free)
}

// uploadOver adds a file at an object's key, or at a fresh one if there is no object.
func (a *app) uploadOver(free *object) {
	tenant := a.liveScope(a.Tenant, "")
	if tenant == nil {
		return
	}
	f := a.newFile(tenant, a.registersAll || a.oneIn(2))
	key := a.freshKey(tenant)
	if free != nil {
		key = free.key
		a.did(reusesKey, key)
	}
	if old := pick(a, a.files, a.idIsFree); old != nil && a.mayTakeID(f, old) && a.oneIn(2) {
		a.takeID(f, old)
		if a.keyIsFree(old.original) && a.oneIn(3) {
			key = old.original.key
			a.did(reusesBoth, old.String())
		}
	}
	if f.registered {
		a.did(uploads, "file "+f.id)
	} else {
		a.did(uploadsQuietly, "file "+f.id)
	}
	a.noteKeyTaken(key)
	original := a.write(key, f.leeway)
	if !original.tookKey && a.oneIn(4) {
		a.putInParts(original)
	}
	a.add(f, original)
}

func (a *app) putInParts(o *object) {
	a.did(uploadsInParts, o.key)
	a.world.FinishUpload(o.key, a.world.StartUpload(o.key), o.size)
	a.tick()
}

// keyIsFree reports that nothing can bring back a file which points to the object's key.
func (a *app) keyIsFree(o *object) bool {
	claims := func(f *file) bool {
		return slices.ContainsFunc(f.objects(), func(own *object) bool { return own.key == o.key })
	}
	mayReturn := func(f *file) bool { return f.deletedAt.IsZero() && a.readable(f) && claims(f) }
	return o.isOriginal && !slices.ContainsFunc(a.files, mayReturn) && !slices.ContainsFunc(a.backedUp(), claims)
}

func (a *app) noteKeyTaken(key string) {
	for _, f := range a.files {
		if slices.ContainsFunc(f.objects(), func(o *object) bool { return o.key == key }) {
			f.allow(mayStay)
		}
	}
	// What came with the key may be kept with it.
	for _, o := range a.objects {
		if o.family == key {
			allow(mayStay, o)
		}
	}
}

func (a *app) idIsFree(f *file) bool {
	return !f.idTaken && !f.keepsID && (!f.deletedAt.IsZero() || !a.readable(f))
}

// Limit: until its purge, an id stays in the project that was last named for it. So its next file names one too.
func (a *app) mayTakeID(f, old *file) bool { return old.project == nil || f.project != nil }

func (a *app) takeID(f, old *file) {
	a.did(reusesID, old.String())
	f.id = old.id
	f.leeway = mayLookAlive
	f.predecessor = old
	old.idTaken = true
	old.allow(mayLookAlive)
	// See the limit in drawThumbnail.
	f.thumbnailByID = f.thumbnailByID && f.registered
}

// share adds a file that points to another's object.
//
// Limit: Reaper knows only the references that it is given. So an event has named the first file's key.
func (a *app) share() {
	if source := a.liveFile(mayShare); source != nil {
		a.shareWith(source)
	}
}

func mayShare(f *file) bool { return f.named && f.predecessor == nil && !f.tenant.reused }

func (a *app) shareWith(source *file) {
	f := a.newFile(source.tenant, true)
	f.thumbnailByID = true
	a.did(shares, "file "+f.id+" with "+source.String())
	source.original.shared = true
	// The thumbnails of each wait for the other to let go.
	source.allow(mayStay)
	a.add(f, source.original)
}

// deletion names all that Reaper may not know, and sometimes more.
func (a *app) deletion(f *file) events.FileDeleted {
	e := events.FileDeleted{Meta: a.meta(f.tenant.tenant), FileID: f.id}
	if f.supplied && a.oneIn(2) {
		a.did(deletesByID, f.String())
		return e
	}
	a.did(deletesByKey, f.String())
	e.Key = f.original.key
	e.SizeBytes = new(f.original.size)
	if !f.supplied || a.oneIn(2) {
		e.Derivatives = f.derivatives()
	}
	f.noteNamed()
	return e
}

func (a *app) trash(f *file) {
	e := a.deletion(f)
	f.deletedAt = e.Time
	f.deletion = e.ID
	f.trashedUntil = e.Time.Add(a.Grace)
	a.send(e)
}

func (a *app) deleteFile() {
	if f := a.liveFile(anyFile); f != nil {
		a.trash(f)
	}
}

// registerLate has a file's registration held up until after its deletion's grace.
func (a *app) registerLate() {
	tenant := a.liveScope(a.Tenant, "")
	if tenant == nil {
		return
	}
	f := a.newFile(tenant, false)
	f.thumbnailByID = false
	a.did(registersLate, "file "+f.id)
	a.add(f, a.write(a.freshKey(tenant), mustGo))
	a.enqueue(delivery{at: a.now.Add(a.Grace + a.upTo(a.Grace/2)), event: a.registration(f)})
	a.trash(f)
	f.unrestorable = true
	// Limit: a deletion by id alone waits for a key, and takes the first that any event gives for that id.
	f.keepsID = true
}

// reuseIDLate gives a deleted file's id to a new one, whose registration is held up until after the purge.
func (a *app) reuseIDLate() {
	old := a.liveFile(func(f *file) bool { return f.leeway == mustGo && f.project == nil })
	if old == nil {
		return
	}
	a.did(reusesIDLate, old.String())
	a.trash(old)
	f := a.newFile(old.tenant, false)
	a.takeID(f, old)
	// The events say plainly which key is whose.
	f.leeway = mustGo
	a.add(f, a.write(a.freshKey(f.tenant), mustGo))
	registration := a.registration(f)
	a.wait(a.Grace + 2*a.lag())
	a.publish(delivery{event: registration})
}

func (a *app) restorable(f *file) bool {
	return !f.deletedAt.IsZero() && !f.idTaken && !f.unrestorable && a.inTimeFor(a.readableUntil(f)) &&
		!slices.ContainsFunc(f.objects(), func(o *object) bool { return !a.intact(o) })
}

func (a *app) restoreFile() {
	f := pick(a, a.files, a.restorable)
	if f == nil {
		return
	}
	if f.inDeletedScope() {
		a.did(restoresInScope, f.String())
		// Limit: a purge closes the record of an id, even if a new file had taken it with its key.
		// Reaper then no longer knows that file's project, and neither deletes it nor refuses.
		if f.predecessor == nil {
			a.refusals = append(a.refusals, *f)
		}
	} else {
		a.did(restores, f.String())
	}
	f.untrash()
	// Limit: after a restore, a deletion by id alone means the key that was last registered for that id.
	// So a file that is elsewhere names its key.
	if !f.registered && (f.leftRegisteredKey || f.predecessor != nil) {
		f.supplied = false
	}
	a.sendRestore(f)
}

func (a *app) sendRestore(f *file) {
	for old := f.predecessor; old != nil; old = old.predecessor {
		old.unemptiable = true
	}
	a.send(events.FileRestored{Meta: a.meta(f.tenant.tenant), FileID: f.id})
}

// mayEmpty reports that Reaper can tell which file a second deletion means.
//
// Limit: files that have had both an id and a key are one file to Reaper, and so are all that had
// the id before a restore. A deletion that comes after that file's purge takes whatever is at its key.
func (a *app) mayEmpty(f *file) bool {
	confusable := func(other *file) bool {
		merged := other.unemptiable || slices.ContainsFunc(f.keys, other.hasHad)
		return other != f && other.id == f.id && merged
	}
	return !f.deletedAt.IsZero() && a.inTimeFor(a.readableUntil(f)) && !f.unemptiable &&
		!slices.ContainsFunc(a.files, confusable)
}

// emptyTrash ends a file's grace. It names the deletion or the key, as the id may be another file's by now.
func (a *app) emptyTrash() {
	// The purge may start at once, so all that was said before has to be stored by then.
	a.wait(a.lag())
	f := pick(a, a.files, a.mayEmpty)
	if f == nil {
		return
	}
	if a.oneIn(2) {
		a.did(expedites, f.String())
		meta := a.meta(f.tenant.tenant)
		f.trashedUntil = meta.Time
		a.send(events.CleanupExpedited{Meta: meta, Item: events.Item{Kind: "file", Name: f.id}, Deletion: f.deletion})
		return
	}
	a.did(emptiesTrash, f.String())
	e := events.FileDeleted{Meta: a.meta(f.tenant.tenant), FileID: f.id, Key: f.original.key,
		Grace: events.NewDuration(0)}
	f.trashedUntil = e.Time
	a.send(e)
}

// uploadOverDeletion starts a new file at the key of one that is deleted before the upload ends.
//
// Limit: only its size tells such an object from the deleted one, so the sizes differ and one was declared.
func (a *app) uploadOverDeletion() {
	old := a.liveFile(func(f *file) bool { return !f.original.shared && !holds(a.backedUp(), f.original) })
	if old == nil {
		return
	}
	key := old.original.key
	a.did(finishesMultipart, old.String())
	id := a.world.StartUpload(key)
	a.trash(old)
	// Limit: sizes are compared only at a file's current key, so no other key is given for this id.
	old.keepsID = true
	a.wait(a.upTo(a.Grace / 2))
	a.noteKeyTaken(key)
	original := a.record(key, mayStay)
	a.world.FinishUpload(key, id, original.size)
	a.tick()
	f := a.newFile(old.tenant, a.registersAll || a.oneIn(3))
	a.say("    finishes the upload as file "+f.id, nil)
	a.add(f, original)
}

func (a *app) leaveUpload() {
	tenant := a.liveScope(a.Tenant, "")
	if tenant == nil {
		return
	}
	u := &upload{key: a.freshKey(tenant), tenant: tenant}
	a.did(leavesMultipart, u.key)
	u.id = a.world.StartUpload(u.key)
	if tenant.reused {
		u.leeway = mayStay
	}
	a.uploads = append(a.uploads, u)
}
