package guard

import (
	"slices"

	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// Decision is the answer about one cleanup.
type Decision struct {
	// Waits are the reasons for which the whole cleanup stays open. While there
	// is one, no verdict says Delete, Abort or Absent.
	Waits []Wait
	// Verdicts speak for the keys that the evidence covers and that are not done.
	Verdicts []Verdict
}

// Action is what becomes of one key.
type Action int

// The actions. The zero value does nothing.
const (
	// Later leaves the key for another round.
	Later Action = iota
	Keep
	Delete
	// Abort ends a multipart upload.
	Abort
	// Absent is a key that storage does not hold, so it gets no delete.
	Absent
)

// Verdict is the answer about one artifact, or about one object that its listing showed.
type Verdict struct {
	store.Artifact
	// Index is the artifact's position in the plan.
	Index  int
	Action Action
	// Reason is why it is kept.
	Reason string
	// Listed says that the verdict is about one object of the artifact's listing.
	Listed bool
	// Target is what to send to storage. It carries an ETag wherever a write time decided.
	Target blob.Target
	// Size is the object's, where storage has told it. Marker says that it is a delete marker.
	Size   int64
	Marker bool
}

// Decide is the one decision. The claim, every round of a purge, explain and a
// sweep's dry run all call it. A key is deleted only on evidence about that key.
func Decide(c Case) Decision {
	d := Decision{Waits: Waits(c)}
	if c.Evidence == nil {
		return d
	}
	j := judge{Case: c, kept: keptArtifacts(c), waiting: len(d.Waits) > 0, primariesKnown: primariesKnown(c)}
	d.Verdicts = make([]Verdict, 0, len(c.Evidence.Sightings))
	for _, s := range c.Evidence.Sightings {
		if Open(c.Cleanup, s.Index) {
			d.Verdicts = j.artifact(d.Verdicts, s)
		}
	}
	return d
}

// Open reports whether the purge has yet to deal with one of its plan's artifacts.
func Open(c *store.Cleanup, index int) bool {
	a := c.Plan.Artifacts[index]
	return (a.Deletable() || a.Role == store.Multipart) && !c.Progress.Done.Has(index)
}

// Follows reports whether an artifact may be kept along with a primary object.
func Follows(a store.Artifact) bool { return a.Role == store.Derivative || a.Role == store.Staging }

// judge is what the verdicts of one decision share.
type judge struct {
	Case
	kept                    kept
	waiting, primariesKnown bool
	// planned is built when a listing needs it; see ownedBy.
	planned map[store.Place]bool
}

// artifact appends the verdicts on one artifact.
func (j *judge) artifact(verdicts []Verdict, s Sighting) []Verdict {
	plan := &j.Cleanup.Plan
	v := Verdict{Artifact: s.Artifact, Index: s.Index, Target: blob.Target{Key: s.Key}}
	if s.Role != store.Multipart {
		v.Reason = j.kept.reason(s.Place)
	}
	switch {
	case v.Reason != "":
		v.Action = Keep
	case j.waiting, s.Needed(plan) && !s.Asked(), Follows(s.Artifact) && !j.primariesKnown:
		v.Action = Later
	case s.Role == store.Multipart && s.Prefix:
		return j.uploads(verdicts, s)
	case s.Role == store.Multipart:
		v.Action = j.abortUnlessUnread(s)
	case !j.Evidence.Vouched[s.Place]:
		v.Action = Later
	case s.Listed():
		return j.listing(verdicts, s)
	case !s.Needed(plan):
		v.Action = Delete
	case len(s.Objects) == 0:
		v.Action = Absent
	default:
		v.Action = Delete
		v.Target.ETag = s.Objects[0].ETag
		v.Size = s.Objects[0].Size
	}
	return append(verdicts, v)
}

// abortUnlessUnread aborts an upload once every event that could report it as
// open is applied. What names the object at its key does not keep the upload.
func (j *judge) abortUnlessUnread(s Sighting) Action {
	if j.Evidence.Vouched[s.Place] || j.Evidence.Referrers[s.Place].InUse() {
		return Abort
	}
	return Later
}

// uploads appends the verdicts on the unfinished uploads in a tenant's namespace.
func (j *judge) uploads(verdicts []Verdict, s Sighting) []Verdict {
	for _, o := range s.Objects {
		v := Verdict{Artifact: s.Artifact, Index: s.Index, Listed: true, Target: blob.Target{Key: o.Key}}
		v.UploadID = o.VersionID
		switch place := s.PlaceOf(o); {
		case j.Evidence.Referrers[place].Any():
			v.Action, v.Reason = Keep, Referenced
		case j.Cleanup.Plan.SparesUploads || WrittenAt(o).MayBeAfter(objectCutoff(j.Case, s)):
			v.Action, v.Reason = Keep, Rewritten
		case j.Evidence.Vouched[place]:
			v.Action = Abort
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// listing appends the verdicts on a page, one key at a time.
func (j *judge) listing(verdicts []Verdict, s Sighting) []Verdict {
	for rest := s.Objects; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Key == rest[0].Key {
			n++
		}
		versions := rest[:n]
		rest = rest[n:]
		if !j.ownedBy(s, s.PlaceOf(versions[0])) {
			continue
		}
		first := len(verdicts)
		for _, o := range versions {
			verdicts = append(verdicts, j.object(s, o))
		}
		if s.Erasing {
			currentGoesLast(verdicts[first:], versions, s.CutShort)
		}
	}
	return verdicts
}

// ownedBy reports whether the listed artifact is the innermost that names a
// key. Otherwise the key goes in the other one's turn, under that one's guards,
// or is left to the earlier cleanup that kept it.
func (j *judge) ownedBy(s Sighting, p store.Place) bool {
	if !s.Prefix {
		return true
	}
	if j.planned == nil {
		j.planned = map[store.Place]bool{}
		for _, a := range j.Cleanup.Plan.Artifacts {
			if a.Deletable() {
				j.planned[a.Place] = true
			}
		}
		for _, kept := range j.Cleanup.Plan.KeptBefore {
			j.planned[kept] = true
		}
	}
	return !slices.ContainsFunc(p.Covering(), func(above store.Place) bool {
		return j.planned[above] && above != s.Place && len(above.Key) >= len(s.Key)
	})
}

// object is the verdict on one listed object or version.
func (j *judge) object(s Sighting, o blob.Object) Verdict {
	place := s.PlaceOf(o)
	v := Verdict{Artifact: s.Artifact, Index: s.Index, Listed: true, Size: o.Size, Marker: o.DeleteMarker,
		Target: blob.Target{Key: o.Key, VersionID: o.VersionID}}
	cutoff := objectCutoff(j.Case, s)
	switch {
	case j.Evidence.Referrers[place].Any():
		v.Reason = Referenced
	case !cutoff.IsZero() && WrittenAt(o).MayBeAfter(cutoff):
		v.Reason = Rewritten
	case wasReferenced(j.Case, s, place):
		v.Reason = Referenced
	default:
		v.Reason = j.kept.reason(place)
	}
	switch {
	case v.Reason != "":
		v.Action = Keep
	case j.Evidence.Vouched[place]:
		v.Action = Delete
	}
	if o.VersionID == "" && (!cutoff.IsZero() || s.Timed(&j.Cleanup.Plan)) {
		v.Target.ETag = o.ETag
	}
	return v
}

// currentGoesLast holds back a key's current version, or delete marker, while
// an older version is left. Deleting it first would make the older one current.
func currentGoesLast(verdicts []Verdict, versions []blob.Object, cutShort bool) {
	// Stores list the newest version first.
	current := &verdicts[max(0, slices.IndexFunc(versions, func(o blob.Object) bool { return o.Latest }))]
	if current.Action != Delete || len(versions) == 1 && !cutShort {
		return
	}
	current.Action = Later
	if i := slices.IndexFunc(verdicts, func(v Verdict) bool { return v.Action == Keep }); i >= 0 {
		current.Action = Keep
		current.Reason = verdicts[i].Reason
	}
}
