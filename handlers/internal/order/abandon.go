package order

import (
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/state"
)

// Abandonable are the reasons for which a cleanup may never finish.
var Abandonable = []string{guard.StorageError, guard.Unregistered}

func (o Order) planAbandon(step Step, meta events.Meta, t Target, item Item) (Step, bool) {
	for _, c := range item.Rows {
		if t.has(c.Part) && slices.Contains(Abandonable, c.Reason) && !c.Deadline.After(item.Now) {
			step.Reason, step.Detail = c.Reason, c.Detail
			step.parts = append(step.parts, c.Part)
			step.Events = append(step.Events, events.CleanupAbandoned{Meta: meta, Item: named(t.Ref),
				Cleanup: c.Part, Note: o.Note})
		}
	}
	return step, len(step.Events) > 0
}

func judgeAbandon(step Step, item Item) Step {
	ordered := func(c state.Cleanup) bool { return slices.Contains(step.parts, c.Part) }
	if slices.ContainsFunc(item.State.Cleanups, ordered) {
		return step.ends(TooLate, deletedAgain)
	}
	if slices.ContainsFunc(item.State.Abandoned, func(c state.Abandoned) bool { return ordered(c.Cleanup) }) {
		return step.ends(Abandoned, "")
	}
	return step.ends(TooLate, "it was purged or restored first")
}
