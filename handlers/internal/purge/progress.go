package purge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

const (
	// maxKeptInside is how many kept keys under its prefixes a cleanup names one by one.
	maxKeptInside = 100
	// maxConflicts is how often in one attempt a job is decided again because an object changed.
	maxConflicts = 3
	// maxPasses is how often a listing is cleaned before each further pass counts as a failure.
	maxPasses = 8
)

// adopt replaces the job's last decision, and records what needs no request.
func (j *job) adopt(d guard.Decision) {
	j.pending = nil
	j.answered = map[*guard.Verdict]bool{}
	j.pages = nil
	if len(d.Waits) > 0 {
		j.wait = &d.Waits[0]
	}
	if j.Evidence.Err != nil {
		return
	}
	j.referrer.Add(j.Evidence.Referrer())
	j.Progress.KeptInUse = j.Progress.KeptInUse || j.referrer.InUse() || len(j.Progress.Used) > 0
	for _, s := range j.Evidence.Sightings {
		if j.wait == nil && s.Listed() && s.Asked() && guard.Open(j.Cleanup, s.Index) {
			if j.pages == nil {
				j.pages = map[int]*page{}
			}
			j.pages[s.Index] = &page{}
		}
	}
	for i := range d.Verdicts {
		v := &d.Verdicts[i]
		j.noteListed(v)
		switch v.Action {
		case guard.Keep:
			j.recordKept(v)
		case guard.Absent:
			j.recordAbsent(v)
		case guard.Delete, guard.Abort:
			j.pending = append(j.pending, v)
			j.countUnsettled(v)
		case guard.Later:
			j.countUnsettled(v)
		}
		if j.erased[v.Target] {
			j.failRefilled(v.Artifact)
		}
	}
	j.turnPages()
}

func (j *job) countUnsettled(v *guard.Verdict) {
	if p := j.pages[v.Index]; p != nil {
		p.unsettled++
	}
}

func (j *job) markDone(index int) {
	j.Progress.Done.Add(index)
	delete(j.pages, index)
	j.steps++
}

func (j *job) recordKept(v *guard.Verdict) {
	if v.Role == store.Multipart {
		j.Progress.Unlisted = true
		return
	}
	k := events.Kept{Bucket: v.Bucket, Key: v.Key, Prefix: v.Prefix, Reason: v.Reason}
	if !v.Listed {
		j.Progress.Kept = append(j.Progress.Kept, k)
		j.markDone(v.Index)
		return
	}
	// Past a limit, or where the key is one that no event could carry, its prefix stands for it.
	inside := j.Progress.KeptInside
	exact := events.Kept{Bucket: v.Bucket, Key: v.Target.Key, Reason: v.Reason}
	if slices.Contains(inside, exact) {
		return
	}
	if len(inside) < maxKeptInside && events.CheckKey(exact.Key) == nil {
		k = exact
	} else if v.Reason == guard.Referenced {
		listing := j.Progress.Listings[v.Index]
		listing.LastReferenced = max(listing.LastReferenced, exact.Key)
		j.setListing(v.Index, listing)
	}
	if !slices.Contains(inside, k) {
		j.Progress.KeptInside = append(inside, k)
	}
}

// recordAbsent counts the key only if an earlier delete may have gone unrecorded.
func (j *job) recordAbsent(v *guard.Verdict) {
	j.markDone(v.Index)
	if j.Progress.Doubt {
		j.Progress.Objects++
		j.listAgainAround(v)
	}
}

// recordResult takes storage's answer to one request.
func (j *job) recordResult(v *guard.Verdict, err error) {
	if errors.Is(err, blob.ErrUnsent) {
		return
	}
	j.answered[v] = true
	switch {
	case err == nil:
		j.recordDeleted(v)
	case errors.Is(err, blob.ErrChanged):
		j.decideAgain(err)
	default:
		if refusal, isRefusal := errors.AsType[*blob.Error](err); !isRefusal || refusal.Unanswered {
			j.Progress.Doubt = true
			j.noteUnanswered(v)
		}
		j.fail(err)
	}
}

// decideAgain drops evidence that storage has contradicted.
func (j *job) decideAgain(conflict error) {
	if j.Evidence != nil {
		j.conflicts++
	}
	if j.conflicts > maxConflicts {
		j.fail(conflict)
	}
	j.Evidence, j.pending, j.pages = nil, nil, nil
}

func (j *job) recordDeleted(v *guard.Verdict) {
	j.steps++
	if v.Action == guard.Abort && !v.Listed {
		j.markDone(v.Index)
		return
	}
	if v.Action == guard.Delete && !v.Marker {
		j.Progress.Objects++
		j.Progress.Bytes += v.Size
	}
	if v.Listed {
		listing := j.Progress.Listings[v.Index]
		listing.Deleting = true
		listing.Objects++
		j.setListing(v.Index, listing)
		if p := j.pages[v.Index]; p != nil {
			p.unsettled--
			p.deleted++
		}
	} else {
		j.markDone(v.Index)
	}
	if v.Target.VersionID != "" {
		if j.erased == nil {
			j.erased = map[blob.Target]bool{}
		}
		j.erased[v.Target] = true
	}
	j.listAgainAround(v)
}

func (j *job) setListing(index int, listing store.Listing) {
	if j.Progress.Listings == nil {
		j.Progress.Listings = map[int]store.Listing{}
	}
	j.Progress.Listings[index] = listing
}

// turnPages moves on each listing whose page in hand is dealt with. A listing is
// done only after a whole pass that deleted nothing, since a delete can uncover objects.
func (j *job) turnPages() {
	if len(j.pages) == 0 {
		return
	}
	for _, s := range j.Evidence.Sightings {
		p := j.pages[s.Index]
		if p == nil || p.unsettled > 0 {
			continue
		}
		delete(j.pages, s.Index)
		listing := j.Progress.Listings[s.Index]
		switch {
		case s.More && len(s.Objects) == 0, s.CutShort && p.deleted > 0:
			// The same key is listed again, for the rest of its versions.
			continue
		case s.More:
			listing.After = s.Objects[len(s.Objects)-1].Key
			j.steps++
		case listing.Deleting:
			listing = fromTheStart(listing)
			listing.Passes++
			if listing.Passes > maxPasses {
				j.failRefilled(s.Artifact)
			}
		case listing.Uncovered:
			listing = fromTheStart(listing)
		default:
			listing.After, listing.Hidden = "", s.Hidden
			j.countUnanswered(s.Index)
			j.markDone(s.Index)
		}
		j.setListing(s.Index, listing)
		if j.Progress.Doubt && !s.Prefix && j.Progress.Done.Has(s.Index) {
			// The key's last version may have gone by a delete whose answer was lost.
			j.listAgainAround(&guard.Verdict{Artifact: s.Artifact, Target: blob.Target{Key: s.Key}})
		}
	}
}

// fromTheStart begins another pass over a listing.
func fromTheStart(l store.Listing) store.Listing {
	return store.Listing{Passes: l.Passes, Objects: l.Objects, LastReferenced: l.LastReferenced}
}

var errRefilled = errors.New("something still writes there, or storage lists what it has deleted")

func (j *job) failRefilled(a store.Artifact) {
	j.fail(fmt.Errorf("objects keep appearing at %q in bucket %s: %w", a.Key, a.Bucket, errRefilled))
}

// listAgainAround has the plan's prefixes listed again where a deleted object
// may have hidden some of them: MinIO lists nothing under a/b/ while a/b exists.
func (j *job) listAgainAround(v *guard.Verdict) {
	deleted := store.Place{Bucket: v.Bucket, Key: v.Target.Key}
	again := j.prefixesAt(store.Place{Bucket: v.Bucket, Key: deleted.Key + "/", Prefix: true})
	if !v.Prefix && len(j.folders) > 0 {
		// It may also have hidden a folder inside a prefix that it lies under.
		for _, above := range deleted.Covering()[1:] {
			for _, index := range j.prefixesAt(above) {
				if j.Plan.Artifacts[index].Place == above {
					again = append(slices.Clip(again), index)
				}
			}
		}
	}
	for _, index := range again {
		listing := j.Progress.Listings[index]
		listing.Uncovered = !j.Progress.Done.Has(index)
		j.Progress.Done.Remove(index)
		j.setListing(index, listing)
	}
}

// prefixesAt returns the plan's prefixes that are a folder or lie under it, by their index.
func (j *job) prefixesAt(folder store.Place) []int {
	if j.folders == nil {
		j.folders = map[store.Place][]int{}
		for i, a := range j.Plan.Artifacts {
			if a.Prefix && a.Deletable() {
				for _, above := range a.Covering() {
					j.folders[above] = append(j.folders[above], i)
				}
			}
		}
	}
	return j.folders[folder]
}
