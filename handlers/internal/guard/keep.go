package guard

import (
	"cmp"
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// kept holds the places that stay, with all that lies under them, and why.
type kept map[store.Place]string

// reason says why a place stays, and is empty if it need not.
func (k kept) reason(p store.Place) string {
	if len(k) == 0 {
		return ""
	}
	for _, above := range p.Covering() {
		if reason := k[above]; reason != "" {
			return reason
		}
	}
	return ""
}

// PlaceOf is the place that a receipt's entry names.
func PlaceOf(k events.Kept) store.Place {
	return store.Place{Bucket: k.Bucket, Key: k.Key, Prefix: k.Prefix}
}

// keptArtifacts asks the guards that keep a whole artifact. What an earlier
// round kept stays kept, so a use that was seen once is not forgotten.
func keptArtifacts(c Case) kept {
	plan := &c.Cleanup.Plan
	k := kept{}
	for _, s := range c.Evidence.Sightings {
		if rewritten(c, s) {
			k[s.Place] = Rewritten
		}
		if s.Role != store.Multipart && c.Evidence.Referrers[s.Place].Any() || owedGrace(c.Cleanup, s) {
			k[s.Place] = Referenced
		}
	}
	for _, a := range plan.Artifacts {
		if a.Role == store.Source {
			k[a.Place] = Referenced
		}
	}
	for _, p := range c.Cleanup.Progress.Used {
		k[p] = Referenced
	}
	for _, earlier := range c.Cleanup.Progress.Kept {
		k[PlaceOf(earlier)] = earlier.Reason
	}
	if len(k) > 0 {
		k.addFollowers(c)
	}
	return k
}

// family is why the primary objects with one cut-off keep what follows them.
type family struct {
	reason string
	// reused says that a name was written again. Whoever did so may be using its staging key too.
	reused bool
}

func (f family) join(o family) family {
	// Only what is kept as referenced is looked at again later.
	if f.reason != Referenced {
		f.reason = cmp.Or(o.reason, f.reason)
	}
	f.reused = f.reused || o.reused
	return f
}

// addFollowers keeps the derivatives of a primary object that is kept. The current
// key keeps all of them, and a former key those that came with it.
func (k kept) addFollowers(c Case) {
	families := map[int64]family{}
	for _, s := range c.Evidence.Sightings {
		if reason := k[s.Place]; s.IsPrimary() && reason != "" {
			own := family{reason: reason, reused: reason == Rewritten || rewritten(c, s)}
			families[s.CutoffMicros] = families[s.CutoffMicros].join(own)
		}
	}
	for _, s := range c.Evidence.Sightings {
		f := families[0].join(families[s.CutoffMicros])
		follows := s.Role == store.Derivative || s.Role == store.Staging && f.reused
		if follows && f.reason != "" && k[s.Place] == "" {
			k[s.Place] = f.reason
		}
	}
}

// primariesKnown reports whether the evidence settles every primary object of
// the plan. Until it does, nothing that would follow one of them may go.
func primariesKnown(c Case) bool {
	plan := &c.Cleanup.Plan
	unknown := 0
	for _, a := range plan.Artifacts {
		if a.IsPrimary() {
			unknown++
		}
	}
	for _, s := range c.Evidence.Sightings {
		answered := s.Asked() || !s.Timed(plan)
		cleared := c.Evidence.Vouched[s.Place] || c.Evidence.Referrers[s.Place].Any()
		if s.IsPrimary() && answered && cleared {
			unknown--
		}
	}
	return unknown == 0
}

// wasReferenced reports whether an earlier round kept a listed key as referenced. Where
// the prefix stands for such keys, any that is left before the last of them may be one.
func wasReferenced(c Case, s Sighting, key store.Place) bool {
	progress := &c.Cleanup.Progress
	named := slices.ContainsFunc(progress.KeptInside, func(k events.Kept) bool {
		return k.Reason == Referenced && PlaceOf(k) == key
	})
	return named || key.Key <= progress.Listings[s.Index].LastReferenced
}

// StillReferenced reports whether a cleanup is an unclaimed leftover of which nothing is free.
func StillReferenced(c *store.Cleanup, e *Evidence) bool {
	if c.Plan.Pass != store.Leftover || c.Claimed() {
		return false
	}
	k := keptArtifacts(Case{Cleanup: c, Evidence: e})
	return !slices.ContainsFunc(c.Plan.Artifacts, func(a store.Artifact) bool {
		return a.Deletable() && k[a.Place] != Referenced
	})
}
