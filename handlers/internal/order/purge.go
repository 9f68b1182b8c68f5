package order

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// planPurge names only deletions that stand, so its events cannot delete what a restore has brought back.
func (o Order) planPurge(step Step, meta events.Meta, t Target, item Item) (Step, bool) {
	if t.Kind == store.Upload || t.Kind == store.Transcode {
		return step.ends(Skipped, "not expedited: an upload or a transcode waits for its writer to stop"), true
	}
	done := map[string]bool{}
	for _, f := range item.Record.Facts {
		if o.published(f) {
			done[f.Deletion] = true
		}
	}
	reported := len(done) > 0
	for _, life := range item.State.Lives {
		if !o.expedites(t, life, item) {
			continue
		}
		step.parts = append(step.parts, life.Part)
		step.Detail = "its deadline is " + stamp(life.Deadline)
		if claimed(life) {
			step.Detail = keptKeys(item.State.Kept)
		}
		for _, d := range standing(life) {
			if !done[d.Hash] {
				done[d.Hash] = true
				step.Events = append(step.Events, events.CleanupExpedited{
					Meta: meta, Item: named(t.Ref), Deletion: d.Hash, WrittenBefore: o.WrittenBefore})
			}
		}
	}
	if len(step.Events) > 0 || reported {
		return step, len(step.Events) > 0
	}
	// What is past its grace period is only reported.
	for _, life := range item.State.Lives {
		if claimed(life) {
			step.parts = append(step.parts, life.Part)
		}
	}
	return o.judgePurge(step, item), len(step.parts) > 0
}

// expedites reports whether an order can change anything about a life.
func (o Order) expedites(t Target, life state.Life, item Item) bool {
	if !claimed(life) {
		return t.has(life.Part) && len(standing(life)) > 0
	}
	rewritten := slices.ContainsFunc(item.State.Kept, func(k events.Kept) bool { return k.Reason == guard.Rewritten })
	return !o.WrittenBefore.IsZero() && (rewritten || item.row(life.Part) != nil)
}

func (o Order) judgePurge(step Step, item Item) Step {
	step.Detail = ""
	for _, part := range step.parts {
		if life := item.life(part); !claimed(life) && len(standing(life)) == 0 {
			return step.ends(TooLate, "it was restored first")
		}
	}
	var later string
	for _, c := range item.State.Cleanups {
		switch {
		case state.IsMain(c.Part) && !slices.Contains(step.parts, c.Part):
		case state.IsMain(c.Part), c.Plan.Pass == store.Retry:
			return waiting(step, item.row(c.Part))
		case c.Plan.Pass != store.Leftover:
			later = "a pass for late writes follows at " + stamp(c.Deadline)
		}
	}
	switch kept := item.State.Kept; {
	case len(kept) > 0:
		step.Reason = kept[0].Reason
		return step.ends(Kept, keptKeys(kept)+o.whyKept(step.Reason))
	case len(item.State.Abandoned) > 0:
		step.Reason = guard.Abandoned
		return step.ends(Kept, guard.About(guard.Abandoned).WhyKept)
	case item.State.Versions:
		return step.ends(Purged, strings.TrimSuffix("older versions may remain; "+later, "; "))
	}
	return step.ends(Purged, later)
}

// waiting describes an open cleanup. Its row is nil if it has finished since the record was read.
func waiting(step Step, row *store.Cleanup) Step {
	if row == nil || row.Reason == "" {
		step.Running = true
		return step.ends(Waiting, "its purge is under way")
	}
	step.Reason, step.Running = row.Reason, row.Reason == guard.IntakeBehind
	step.AwaitsMembers = row.Reason == guard.Cascade
	if row.Reason == guard.Grace {
		return step.ends(Waiting, "until "+stamp(row.Deadline)+", for retention.min_grace or an event that came later")
	}
	return step.ends(Waiting, strings.TrimPrefix(row.Detail+". "+guard.About(row.Reason).WayOut, ". "))
}

func (o Order) whyKept(reason string) string {
	switch {
	case reason != guard.Rewritten:
		return ": " + guard.About(reason).WhyKept
	case o.WrittenBefore.IsZero():
		return ": written after the deletion; if the bucket was copied, see --written-before"
	}
	return ": written after --written-before, in use again, or tried again before"
}

func keptKeys(kept []events.Kept) string {
	switch len(kept) {
	case 0:
		return ""
	case 1:
		return kept[0].Bucket + "/" + kept[0].Key
	}
	return fmt.Sprintf("%s/%s and %d more", kept[0].Bucket, kept[0].Key, len(kept)-1)
}
