package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// share is the part of a state that comes from one life.
type share struct {
	Life
	open      []Cleanup
	abandoned []Abandoned
	done      []Done
	// kept is what its purges kept, and no retry has deleted.
	kept []events.Kept
}

// mainOf returns the end of a cleanup's part: the main cleanup that it follows from, unless it is a late pass.
func mainOf(part string) string { return part[strings.LastIndex(part, "/")+1:] }

// shares sorts the state's cleanups by life. Late passes go with the last life that was claimed.
func (s *State) shares() []share {
	shares := make([]share, len(s.Lives))
	index := make(map[string]int, len(s.Lives))
	lastClaimed := 0
	for i, life := range s.Lives {
		shares[i].Life, index[life.Part] = life, i
		if !life.ClaimedAt.IsZero() {
			lastClaimed = i
		}
	}
	of := func(part string) *share {
		if i, ok := index[mainOf(part)]; ok {
			return &shares[i]
		}
		return &shares[lastClaimed]
	}
	for _, c := range s.Cleanups {
		h := of(c.Part)
		h.open = append(h.open, c)
	}
	for _, c := range s.Abandoned {
		h := of(c.Part)
		h.abandoned = append(h.abandoned, c)
	}
	stillKept := keptPlaces(s.Kept)
	for _, d := range s.Done {
		h := of(d.Part)
		h.done = append(h.done, d)
		for _, k := range d.Kept {
			if stillKept[placeOf(k)] != "" {
				h.kept = append(h.kept, k)
			}
		}
	}
	return shares
}

// deletedAt is zero if the life is not deleted.
func (l Life) deletedAt() time.Time {
	var first time.Time
	for _, d := range l.Deletions {
		if d.End == nil {
			first = earliest(first, d.Time())
		}
	}
	return micros(cmp.Or(first, l.ClaimedAt))
}

// ordinary reports whether the item's summary says all about its deletion.
func (s *State) ordinary() bool {
	return len(s.Lives) == 1 && len(s.Abandoned)+len(s.Kept) == 0 &&
		!slices.ContainsFunc(s.Cleanups, func(c Cleanup) bool { return isSequel(c.Plan) }) &&
		!slices.ContainsFunc(s.Done, func(d Done) bool { return isSequel(d.Plan) })
}

// isSequel reports whether a cleanup has bytes to delete that the main one left.
// A second pass is only a precaution.
func isSequel(p store.Plan) bool { return p.Pass != store.Main && p.Pass != store.Second }

// Outcomes says how each deletion stands, unless the item is an ordinary one.
func (s *State) Outcomes(kind store.Kind) []store.Outcome {
	if !kind.Wide() && s.ordinary() {
		return nil
	}
	var all []store.Outcome
	// deletedLater is when a later life deleted a place, which ends what an earlier one left there.
	deletedLater := map[store.Place]time.Time{}
	for _, h := range slices.Backward(s.shares()) {
		isDeleted := !h.deletedAt().IsZero() || len(h.abandoned) > 0
		if isDeleted && len(h.open)+len(h.abandoned)+len(h.done) > 0 {
			all = append(all, h.outcome(deletedLater))
		}
		for _, d := range h.done {
			kept := keptPlaces(d.Kept)
			for _, a := range d.Plan.Artifacts {
				if a.Deletable() && kept[a.Place] == "" && (!a.Prefix || len(kept) == 0) {
					deletedLater[a.Place] = d.FinishedAt
				}
			}
		}
	}
	slices.Reverse(all)
	return all
}

func (h share) outcome(deletedLater map[store.Place]time.Time) store.Outcome {
	o := store.Outcome{Part: h.Part, ProjectID: h.Plan.ProjectID, Deadline: h.Deadline,
		AskedAt: cmp.Or(h.deletedAt(), h.Deadline)}
	var finished time.Time
	for _, d := range h.done {
		o.Remains = o.Remains || d.Versions || d.Unlisted
		if d.Plan.Pass != store.Second {
			finished = latest(finished, d.FinishedAt)
		}
	}
	stillThere := func(artifacts []store.Artifact) []store.Artifact {
		return without(artifacts, func(a store.Artifact) bool {
			finished = latest(finished, deletedLater[a.Place])
			return !deletedLater[a.Place].IsZero()
		})
	}
	isOpen := func(passes ...store.Pass) bool {
		return slices.ContainsFunc(h.open, func(c Cleanup) bool { return slices.Contains(passes, c.Plan.Pass) })
	}
	switch left := stillThere(keptAs(rewritten, h.Plan, h.kept)); {
	case len(h.abandoned) > 0:
		o.Reason, o.Detail = store.OutcomeAbandoned, store.Text(h.abandoned[0].By.Reason)
		for _, c := range h.abandoned {
			o.Left.Artifacts = append(o.Left.Artifacts, c.Plan.Artifacts...)
		}
	case len(left) > 0:
		o.Reason, o.Left.Artifacts = store.OutcomeRewritten, left
		o.Detail = fmt.Sprintf("written after the deletion; keys and prefixes kept: %d", len(left))
	case isOpen(store.Main, store.Late, store.Retry):
		o.Reason = store.OutcomeOpen
	case isOpen(store.Leftover):
		o.Reason = store.OutcomeReferenced
	default:
		o.Reason, o.FinishedAt = store.OutcomeFinished, micros(finished)
	}
	current := h.Plan.CurrentKey()
	isCurrent := func(a store.Artifact) bool { return a.Deletable() && a.Place == current }
	if size := h.Plan.Size; size != nil && (current.Key == "" || slices.ContainsFunc(o.Left.Artifacts, isCurrent)) {
		o.Bytes = *size
	}
	return o
}

// StandingDeletions returns the hashes of the deletions that a cleanup follows from and that
// were not taken back. A late pass has none: it follows from an event of its own.
func (s *State) StandingDeletions(part string) []string {
	main := mainOf(part)
	var hashes []string
	for _, life := range s.Lives {
		for _, d := range life.Deletions {
			if life.Part == main && d.End == nil {
				hashes = append(hashes, d.Hash)
			}
		}
	}
	return hashes
}
