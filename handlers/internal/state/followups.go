package state

import (
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// The reasons for keeping an object, as package guard lists them.
const (
	referenced = "referenced"
	rewritten  = "rewritten"
	abandoned  = "abandoned"
)

// secondPass cleans a file's prefixes again if it was purged while a
// transcoder could still be writing to them.
func secondPass(main Cleanup, purge store.Purge, deletion *store.Fact) (Cleanup, bool) {
	at := deletion.Stored.Add(deletion.Safety)
	// A tenant's namespace is cleaned once: by a second pass the tenant may be back.
	if purge.FinishedAt.IsZero() || !purge.ClaimedAt.Before(at) || main.Plan.Kind == store.Tenant {
		return Cleanup{}, false
	}
	kept := keptPlaces(purge.Kept)
	prefixes := without(main.Plan.Artifacts, func(a store.Artifact) bool {
		return !a.Prefix || a.Role != store.Derivative || kept[a.Place] != ""
	})
	return followUp(main.Plan, store.Second, main.Part, at, prefixes)
}

// latePasses returns the cleanups that the late facts of a life other than a file's
// call for. Each fact is read together with an excerpt of the life, so a long life costs no more.
func latePasses(main Cleanup, l life, r reading, read func([]*store.Fact) reading) []Cleanup {
	if len(l.late) == 0 {
		return nil
	}
	watched := without(main.Plan.Artifacts, func(a store.Artifact) bool { return !isPrimary(a) && a.Role != store.Source })
	earlier := newExcerpts(l.facts, r.spans)
	var all []Cleanup
	for _, f := range l.late {
		affected := slices.Concat(f.Artifacts, r.takenOver)
		// There may be many watched artifacts, and they matter only if there is something to clean.
		if len(affected) == 0 || len(added(main.Plan, read(earlier.with(f, affected)).plan)) == 0 {
			continue
		}
		with := read(earlier.with(f, slices.Concat(affected, watched))).plan
		if c, ok := latePass(main, f, with); ok {
			all = append(all, c)
		}
	}
	return all
}

// added returns the artifacts to delete that a plan has with a late fact, and main lacks.
func added(main, with store.Plan) []store.Artifact {
	return without(with.Artifacts, func(a store.Artifact) bool {
		_, known := slices.BinarySearchFunc(main.Artifacts, a, compareArtifacts)
		return known || a.Role == store.Source
	})
}

// latePass cleans what a fact adds to a plan after the claim.
func latePass(main Cleanup, f *store.Fact, with store.Plan) (Cleanup, bool) {
	fresh := added(main.Plan, with)
	with.EventID, with.Trace, with.Cutoff = f.EventID, f.Trace, earliest(with.Cutoff, main.Plan.Cutoff)
	if with.Kind == store.Object {
		with.FreedFrom = sortedIDs(append([]string{f.FileID}, main.Plan.FreedFrom...))
	}
	return followUp(with, store.Late, f.Hash, safetyDeadline(f, latest(f.Stored, f.ExpiresAt)), fresh)
}

// leftover cleans what a purge kept as referenced. Keys that a pin or query
// named were in use until then, so snapshots up to then count.
func leftover(parent Cleanup, purge store.Purge) (Cleanup, bool) {
	at := parent.Deadline
	if purge.InUse {
		at = latest(at, purge.FinishedAt)
	}
	c, ok := followUp(parent.Plan, store.Leftover, parent.Part, at, Left(parent.Plan, purge.Kept))
	c.InUse = purge.InUse
	return c, ok
}

// Left returns the artifacts that were kept as referenced.
func Left(plan store.Plan, kept []events.Kept) []store.Artifact {
	return keptAs(referenced, plan, kept)
}

// keptAs returns the artifacts that were kept for one reason: those of the plan,
// and single keys that were found under its prefixes.
func keptAs(why string, plan store.Plan, kept []events.Kept) []store.Artifact {
	if len(kept) == 0 {
		return nil
	}
	planned := map[store.Place]store.Artifact{}
	for _, a := range plan.Artifacts {
		if !isMultipart(a) && planned[a.Place].Role != store.Source {
			planned[a.Place] = a
		}
	}
	var left []store.Artifact
	for place, reason := range keptPlaces(kept) {
		a := planned[place]
		a.Place = place
		if a.Role == "" && plan.Kind == store.Transcode {
			a.Role = store.Output
		} else if a.Role == "" {
			a.Role = store.Derivative
		}
		if reason == why && a.Deletable() {
			left = append(left, a)
		}
	}
	return distinct(left)
}

// Narrow returns a plan that deletes only the given artifacts. It still spares
// the sources, and watches the other primary objects as witnesses.
func Narrow(plan store.Plan, artifacts []store.Artifact) store.Plan {
	artifacts = slices.Clone(artifacts)
	for _, a := range plan.Artifacts {
		if isPrimary(a) {
			a.Role = store.Witness
		}
		if a.Role == store.Witness || a.Role == store.Source {
			artifacts = append(artifacts, a)
		}
	}
	plan.Artifacts, plan.Size, plan.Unregistered = distinct(artifacts), nil, false
	return plan
}

func followUp(plan store.Plan, pass store.Pass, of string, at time.Time, artifacts []store.Artifact) (Cleanup, bool) {
	if len(artifacts) == 0 {
		return Cleanup{}, false
	}
	plan.Pass = pass
	return Cleanup{Part: string(pass) + "/" + of, Deadline: roundUp(at), Plan: Narrow(plan, artifacts)}, true
}

// keeps is what a purge kept, in the order of a plan's artifacts.
type keeps []store.Artifact

func keepsOf(kept []events.Kept) keeps {
	var all []store.Artifact
	for place := range keptPlaces(kept) {
		all = append(all, store.Artifact{Place: place})
	}
	return distinct(all)
}

// sparedBy has a follow-up leave alone what was kept under its prefixes. The reason
// may be out of its sight, as when a derivative was kept along with a former key.
func (k keeps) sparedBy(c Cleanup) Cleanup {
	c.Plan.KeptBefore = slices.Clip(c.Plan.KeptBefore)
	for _, folder := range c.Plan.Artifacts {
		if !folder.Prefix || !folder.Deletable() {
			continue
		}
		first, _ := slices.BinarySearchFunc(k, folder, comparePlaces)
		for _, kept := range k[first:] {
			if kept.Bucket != folder.Bucket || !strings.HasPrefix(kept.Key, folder.Key) {
				break
			}
			if own, planned := find(c.Plan.Artifacts, kept); !planned || !own.Deletable() {
				c.Plan.KeptBefore = append(c.Plan.KeptBefore, kept.Place)
			}
		}
	}
	return c
}

func hasPrefix(plan store.Plan) bool {
	return slices.ContainsFunc(plan.Artifacts, func(a store.Artifact) bool { return a.Prefix })
}

func keptPlaces(kept []events.Kept) map[store.Place]string {
	places := make(map[store.Place]string, len(kept))
	for _, k := range kept {
		places[placeOf(k)] = k.Reason
	}
	return places
}

func placeOf(k events.Kept) store.Place {
	return store.Place{Bucket: k.Bucket, Key: k.Key, Prefix: k.Prefix}
}
