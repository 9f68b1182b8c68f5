package handlers

import (
	"context"

	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/order"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// The types of restore, purge and abandon, which package order describes.
type (
	Order       = order.Order
	Verb        = order.Verb
	Target      = order.Target
	OrderStep   = order.Step
	StepOutcome = order.Outcome
)

// The verbs of an order.
const (
	VerbRestore = order.Restore
	VerbPurge   = order.Purge
	VerbAbandon = order.Abandon
)

// The outcomes of a step.
const (
	StepSelected     = order.Selected
	StepPending      = order.Pending
	StepRestored     = order.Restored
	StepStillDeleted = order.StillDeleted
	StepPurged       = order.Purged
	StepKept         = order.Kept
	StepWaiting      = order.Waiting
	StepAbandoned    = order.Abandoned
	StepTooLate      = order.TooLate
	StepSkipped      = order.Skipped
)

// StepOutcomes lists them all, in the order in which they are reported.
var StepOutcomes = []StepOutcome{StepSelected, StepRestored, StepPurged, StepAbandoned, StepKept, StepWaiting,
	StepStillDeleted, StepTooLate, StepSkipped, StepPending}

// Abandonable are the reasons for which a cleanup can be abandoned.
var Abandonable = order.Abandonable

// PlanSteps returns a step for each of the distinct targets that the order bears on. It changes nothing.
func (h *Handlers) PlanSteps(ctx context.Context, o Order, targets []Target) ([]OrderStep, error) {
	refs := make([]store.Ref, len(targets))
	for i, t := range targets {
		refs[i] = t.Ref
	}
	planned := make([]*OrderStep, len(targets))
	err := h.eachItem(ctx, refs, func(i int, item order.Item) {
		if step, ok := o.Plan(targets[i], item); ok {
			planned[i] = &step
		}
	})
	var steps []OrderStep
	for _, step := range planned {
		if step != nil {
			steps = append(steps, h.withoutDeadLetters(*step))
		}
	}
	return steps, err
}

// withoutDeadLetters skips a step that intake would refuse, as when an object's bucket has left the configuration.
func (h *Handlers) withoutDeadLetters(step OrderStep) OrderStep {
	for _, e := range step.Events {
		if _, err := h.layout.Resolve(e); err != nil {
			return OrderStep{Ref: step.Ref, Outcome: order.Skipped,
				Detail: e.Subject() + " would be refused: " + err.Error()}
		}
	}
	return step
}

// JudgeSteps sets the outcomes of steps whose events are stored, from the items as they are now.
func (h *Handlers) JudgeSteps(ctx context.Context, o Order, steps []*OrderStep) error {
	refs := make([]store.Ref, len(steps))
	for i, step := range steps {
		refs[i] = step.Ref
	}
	return h.eachItem(ctx, refs, func(i int, item order.Item) { *steps[i] = o.Judge(*steps[i], item) })
}

// JudgeMembers reports, a page at a time, the files that the restore of a project or tenant decides on.
// Those that it has yet to bring back get the outcome undecided.
func (h *Handlers) JudgeMembers(
	ctx context.Context, o Order, scope store.Ref, undecided StepOutcome, report func([]OrderStep) error,
) error {
	members := store.Scope{Tenant: scope.Tenant, ProjectID: scope.Name}
	return ledger.EachState(ctx, h.db.Reader, members, func(items []*store.Item, states []state.State) error {
		var steps []OrderStep
		for i, item := range items {
			steps = append(steps, o.Members(order.Item{Item: item, State: states[i]}, undecided)...)
		}
		return report(steps)
	})
}

// eachItem visits those of the distinct refs that exist, each with its index.
func (h *Handlers) eachItem(ctx context.Context, refs []store.Ref, visit func(int, order.Item)) error {
	index := make(map[store.Ref]int, len(refs))
	for i, ref := range refs {
		index[ref] = i
	}
	now, err := h.db.Now(ctx)
	if err != nil {
		return err
	}
	return ledger.EachOf(ctx, h.db.Reader, refs, func(items []*store.Item, states []state.State) error {
		ids := make([]int64, len(items))
		for i, item := range items {
			ids[i] = item.ID
		}
		cleanups, err := h.db.Cleanups(ctx, ids)
		if err != nil {
			return err
		}
		rows := map[int64][]*store.Cleanup{}
		for _, c := range cleanups {
			rows[c.ItemID] = append(rows[c.ItemID], c)
		}
		for i, item := range items {
			visit(index[item.Ref], order.Item{Item: item, State: states[i], Rows: rows[item.ID], Now: now})
		}
		return nil
	})
}
