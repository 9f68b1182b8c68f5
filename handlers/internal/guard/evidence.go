package guard

import (
	"slices"
	"time"

	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// Evidence is what storage, the references and intake said about some of a
// cleanup's artifacts. It is never changed: asking again gives a new value.
type Evidence struct {
	// At is when the oldest of its answers was asked for, by this process's clock.
	At time.Time
	// Err is why storage or a references query could not be asked.
	Err error
	// Sightings are the artifacts that it speaks for, in the plan's order.
	Sightings []Sighting
	// Versioned says that a delete in one of the plan's buckets may leave a version.
	Versioned bool

	// Referrers holds those of the artifacts and listed keys that something names.
	Referrers map[store.Place]Referrer
	// Vouched holds the places that no pin or query named before a position
	// which intake has since reached. Only these may be deleted.
	Vouched map[store.Place]bool
	// Behind says what intake has yet to apply to reach that position.
	Behind string
}

// MaxEvidenceAge is for how long evidence is used again.
const MaxEvidenceAge = 5 * time.Second

// Fresh reports whether an answer that was asked for at a time may still be used.
func Fresh(askedAt, now time.Time) bool { return now.Sub(askedAt) < MaxEvidenceAge }

// Sighting is one of a plan's artifacts, and what storage said about it.
type Sighting struct {
	store.Artifact
	// Index is the artifact's position in the plan.
	Index int
	// UniqueKeys is its bucket's setting. Erasing says that every version must go.
	UniqueKeys, Erasing bool
	// UnusedGrace is the longest grace of its bucket's tables.
	UnusedGrace time.Duration

	// At is when storage was asked, and zero if it was not.
	At time.Time
	// Objects is the object at a key, or the next page of a listing. For the
	// uploads under a prefix, each has its id as VersionID and its last activity as Modified.
	Objects []blob.Object
	// More says that the listing goes on after this page, and CutShort that it may do so within the page's only key.
	More, CutShort bool
	// Written spans all that was seen, also beyond the page. For a multipart
	// upload it is when the last part arrived.
	Written Span
	// Newest is the first object that was seen, also beyond the page. Of a key's versions, stores list the newest first.
	Newest blob.Object
	// Count is how many objects a prefix has held at the least.
	Count int
	// Hidden says that a prefix lists as empty while an object has the folder's name,
	// or that the store would not list its uploads.
	Hidden bool
	// Lock is the strongest protection on a version that must be erased.
	Lock blob.Lock
}

// NoteWrites adds objects that storage has shown to Written and Newest.
func (s *Sighting) NoteWrites(objects ...blob.Object) {
	for _, o := range objects {
		if o.DeleteMarker {
			continue
		}
		if s.Newest.Modified.IsZero() {
			s.Newest = o
		}
		s.Written = s.Written.Join(WrittenAt(o))
	}
}

// Asked reports whether storage answered.
func (s Sighting) Asked() bool { return !s.At.IsZero() }

// Listed reports whether only a listing can say what there is to delete.
func (s Sighting) Listed() bool { return s.Prefix || s.Erasing && s.Role != store.Multipart }

// Timed reports whether one write outside the plan's window keeps the whole
// artifact. A leftover has waited for long enough that any of its keys may be
// reused, and the successor of a superseded object may take its derivatives' names.
func (s Sighting) Timed(plan *store.Plan) bool {
	if s.Role == store.Output {
		return true
	}
	reusable := s.IsPrimary() || (plan.Pass.Revisits() || plan.Kind == store.Object) && s.Deletable()
	return reusable && !s.Prefix && !s.UniqueKeys
}

// Receiving reports whether an upload may still be sending bytes to the artifact.
func (s Sighting) Receiving(plan *store.Plan) bool {
	return plan.Kind == store.Upload && (s.Role == store.Multipart || s.Role == store.Staging && !s.Timed(plan))
}

// Needed reports whether the decision needs storage's answer about the artifact.
func (s Sighting) Needed(plan *store.Plan) bool {
	return s.Listed() && (s.Deletable() || s.Role == store.Multipart) || s.Timed(plan) || s.Receiving(plan)
}

// PlaceOf is where a listed object lies.
func (s Sighting) PlaceOf(o blob.Object) store.Place {
	return store.Place{Bucket: s.Bucket, Key: o.Key}
}

// Referrer is what names a key. The zero value is nothing.
type Referrer struct {
	// ItemID is a file that is not yet claimed, or an open upload.
	ItemID int64
	// PinnedUntil is zero while the pinning transaction is open.
	Pinned      bool
	PinnedUntil time.Time
	Queried     bool
	// Purging says that another cleanup is deleting the key right now.
	Purging bool
	// Uploading says that an event has reported an upload to the key as open.
	Uploading bool
}

// InUse reports that the application itself says that the key is in use.
func (r Referrer) InUse() bool { return r.Pinned || r.Queried }

// Any reports whether anything names the key.
func (r Referrer) Any() bool { return r.ItemID != 0 || r.InUse() || r.Purging || r.Uploading }

// Add merges another answer into this one.
func (r *Referrer) Add(o Referrer) {
	r.ItemID = max(r.ItemID, o.ItemID)
	r.Pinned = r.Pinned || o.Pinned
	r.Queried = r.Queried || o.Queried
	r.Purging = r.Purging || o.Purging
	r.Uploading = r.Uploading || o.Uploading
	if o.PinnedUntil.After(r.PinnedUntil) {
		r.PinnedUntil = o.PinnedUntil
	}
}

// Referrer merges all that names any of the keys.
func (e *Evidence) Referrer() Referrer {
	var all Referrer
	for _, r := range e.Referrers {
		all.Add(r)
	}
	return all
}

// Locked reports whether any version has, or once had, a lock.
func (e *Evidence) Locked() bool {
	return slices.ContainsFunc(e.Sightings, func(s Sighting) bool { return s.Lock != blob.Lock{} })
}
