package modelapp

import (
	"slices"
	"time"
)

// object is bytes that the application wrote.
type object struct {
	key    string
	size   int64
	shared bool
	// isOriginal says that it is not a thumbnail or a segment.
	isOriginal bool
	// tookKey says that another object was at its key before.
	tookKey bool
	// family is the key that it was given up with, if it was superseded.
	family string
	// carriedBy is the file that kept it as its thumbnail when it went to another key.
	carriedBy *file
	leeway    leeway
}

// leeway is what may become of an object once the application has given it up.
// It follows from what the application did, never from what Reaper says.
type leeway int

const (
	// mustGo: the events leave no doubt, so no reason is good enough to keep it.
	mustGo leeway = iota
	// mayStay: a name was used twice or the events disagree, so it may stay with a reason.
	mayStay
	// mayLookAlive: an event gave it to an id that is in use, so Active is a reason too.
	mayLookAlive
	// untold: the application lost track of it without an event. Only a sweep can find it.
	untold
)

func allow(l leeway, objects ...*object) {
	for _, o := range objects {
		if o != nil {
			o.leeway = max(o.leeway, l)
		}
	}
}

// database is the application's tables.
type database struct {
	files  []*file
	scopes []*scope
}

// scope is a tenant, or a project of one.
type scope struct {
	tenant, project string
	deletedAt       time.Time
	// deletion is the id of the event that deleted it.
	deletion string
	// reused says that an earlier scope had its name.
	reused bool
}

type file struct {
	id string
	// project is nil for a file outside any.
	tenant, project *scope
	createdAt       time.Time

	original, thumbnail *object
	versions, segments  []*object
	// thumbnailByID says that its thumbnail is named after its id, and not its key.
	thumbnailByID bool
	// tookThumbnail says that its thumbnail has the name of another file's.
	tookThumbnail bool
	// replaced is the last original that it gave up as superseded.
	replaced   *object
	replacedAt time.Time

	// registered says that its current key is. named says that some event has named that key,
	// and supplied that a deletion by id alone is enough.
	registered, named, supplied bool
	leftRegisteredKey           bool
	// mentioned says that some event has named one of its keys.
	mentioned bool
	// leeway is the least that each of its objects gets.
	leeway leeway

	// trashedUntil is zero unless the file itself is deleted.
	deletedAt, trashedUntil time.Time
	// deletion is the id of the event that last put it in the trash.
	deletion string
	// idTaken says that a newer file has its id.
	idTaken bool
	// predecessor is the file whose id it took.
	predecessor *file
	// keys are all that its originals have had.
	keys []string
	// These say what may not be done to it once it is deleted.
	unrestorable, unemptiable, keepsID bool
}

// upload is a multipart upload that is never finished.
type upload struct {
	id, key string
	tenant  *scope
	leeway  leeway
}

func (f *file) String() string { return "file " + f.id + " at " + f.original.key }

func (f *file) objects() []*object {
	all := slices.Concat([]*object{f.original}, f.versions, f.segments)
	if f.thumbnail != nil {
		all = append(all, f.thumbnail)
	}
	return all
}

func (f *file) allow(l leeway) {
	f.leeway = max(f.leeway, l)
	allow(l, f.objects()...)
}

func (f *file) hasHad(key string) bool { return slices.Contains(f.keys, key) }

func (f *file) untrash() {
	f.deletedAt = time.Time{}
	f.trashedUntil = time.Time{}
}

func (s *scope) deleted() bool { return s != nil && !s.deletedAt.IsZero() }

func (f *file) inDeletedScope() bool { return f.tenant.deleted() || f.project.deleted() }

func (f *file) lives() bool { return f.deletedAt.IsZero() && !f.inDeletedScope() }

// readableUntil is when a deleted file leaves the trash. One that arrived in a
// deleted scope has the grace from its arrival. It is zero for a file that lives.
func (a *app) readableUntil(f *file) time.Time {
	until := f.trashedUntil
	for _, s := range []*scope{f.tenant, f.project} {
		if !s.deleted() {
			continue
		}
		end := s.deletedAt.Add(a.Grace)
		if f.createdAt.After(s.deletedAt) {
			end = f.createdAt.Add(a.Grace)
		}
		if until.IsZero() || end.Before(until) {
			until = end
		}
	}
	return until
}

func (a *app) readable(f *file) bool { return f.lives() || a.now.Before(a.readableUntil(f)) }

// intact reports that the application itself has not overwritten or removed an object.
func (a *app) intact(o *object) bool { return a.written[o.key] == o }

// needed returns the files that can still be read: live, in the trash, or in a retained snapshot.
func (a *app) needed() []*file {
	all := slices.DeleteFunc(slices.Clone(a.files), func(f *file) bool { return !a.readable(f) })
	return append(all, a.backedUp()...)
}

func holds(files []*file, o *object) bool {
	return slices.ContainsFunc(files, func(f *file) bool { return slices.Contains(f.objects(), o) })
}

// write stores new bytes at a key. Whatever was there is lost by the application's own doing.
func (a *app) write(key string, l leeway) *object {
	o := a.record(key, l)
	a.world.Put(key, o.size)
	a.tick()
	a.say("    writes "+key, nil)
	return o
}

func (a *app) record(key string, l leeway) *object {
	o := &object{key: key, size: int64(a.next()), leeway: l}
	for _, old := range a.objects {
		if old.key == key {
			o.tookKey = true
			allow(max(mayStay, min(old.leeway, mayLookAlive)), o)
		}
	}
	a.objects = append(a.objects, o)
	a.written[key] = o
	return o
}
