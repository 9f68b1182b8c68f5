package report

import (
	"context"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// outlook is what the claim would make of one cleanup now.
type outlook struct {
	*evidence.Subject
	// wanted is the cleanup as the facts call for it, before any attempt narrowed it.
	wanted store.Plan
	// supposed marks the cleanup that something not deleted would have.
	supposed    bool
	due, inHand bool
	waits       []guard.Wait
	// keeps holds the places that would be spared, and why.
	keeps map[store.Place]string
}

// foresee asks the claim's own guards about an item's open cleanups. It goes by
// the facts, so it is right also where a cascade has not reached the item yet.
func (r *Reporter) foresee(ctx context.Context, x *Explanation, item *store.Item, st state.State) ([]*outlook, error) {
	rows, err := r.DB.Cleanups(ctx, []int64{item.ID})
	if err != nil {
		return nil, err
	}
	wanted := st.Cleanups
	if supposed, ok := supposedCleanup(item.Kind, st); ok {
		wanted = append(slices.Clone(wanted), supposed)
	}
	var open []*outlook
	for n, w := range wanted {
		c := store.Cleanup{ItemID: item.ID, Tenant: item.Tenant, Part: w.Part}
		if i := slices.IndexFunc(rows, func(c *store.Cleanup) bool { return c.Part == w.Part }); i >= 0 {
			c = *rows[i]
		}
		if c.ID == 0 || state.IsMain(c.Part) && !c.Claimed() {
			c.Plan, c.Deadline = w.Plan, w.Deadline
		}
		o := &outlook{Subject: &evidence.Subject{Cleanup: &c},
			wanted: w.Plan, supposed: n >= len(st.Cleanups), due: !c.Deadline.After(x.At),
			inHand: c.LeaseUntil.After(x.At)}
		if err := r.ask(ctx, o, x.At, x.Verify); err != nil {
			return nil, err
		}
		open = append(open, o)
	}
	return open, nil
}

// supposedCleanup is the cleanup that an active item would have if it were deleted.
func supposedCleanup(kind store.Kind, st state.State) (state.Cleanup, bool) {
	if st.Status != store.Active || len(st.Lives) == 0 {
		return state.Cleanup{}, false
	}
	life := st.Lives[len(st.Lives)-1]
	life.Plan.Artifacts = slices.Concat(life.Plan.Artifacts, undoneOutputs(kind, st))
	return life.Cleanup, life.ClaimedAt.IsZero() && life.Deadline.IsZero()
}

// ask fills in why a cleanup waits, and what it would keep.
func (r *Reporter) ask(ctx context.Context, o *outlook, now time.Time, verify bool) error {
	conditions, err := evidence.ReadConditions(ctx, r.DB, r.Settings, now, []*store.Cleanup{o.Cleanup})
	if err != nil {
		return err
	}
	question := conditions.Case(o.Cleanup)
	if o.supposed {
		o.waits = guard.Holds(question)
		return nil
	}
	subjects := []*evidence.Subject{o.Subject}
	o.Evidence = r.Outline(o.Cleanup)
	if verify {
		r.Inspector(ctx).Survey(ctx, subjects)
	}
	if err := r.FindReferrers(ctx, subjects, now); err != nil {
		return err
	}
	// The deadline of what is pinned moves on with the pin, so every retained snapshot counts.
	guard.FollowUse(o.Cleanup, o.Evidence, now)
	question.Evidence = o.Evidence
	decision := guard.Decide(question)
	o.keeps = keepsOf(o.Cleanup, decision)
	if o.inHand {
		return nil
	}
	// A decision names only the first hold.
	others := slices.DeleteFunc(decision.Waits, func(w guard.Wait) bool { return w.Reason == guard.Hold })
	o.waits = append(guard.Holds(question), others...)
	o.addRecordedWait(verify)
	o.dropRetryTimes(now)
	return nil
}

// addRecordedWait adds the wait in the cleanup's row, if only a purge could have found it.
func (o *outlook) addRecordedWait(verify bool) {
	var stands bool
	switch o.Reason {
	case guard.StorageError, guard.IntakeBehind:
		// A refused delete shows only when it is tried, so asking storage does not clear it.
		stands = true
	case guard.ObjectLock, guard.NeedsApproval:
		stands = !verify
	case guard.Grace:
		stillUploading := o.Plan.Kind == store.Upload && o.DueAt.After(o.Deadline) && o.Detail != ""
		stands = !verify && stillUploading && !o.Sent
	}
	if !stands || slices.ContainsFunc(o.waits, func(w guard.Wait) bool { return w.Reason == o.Reason }) {
		return
	}
	w := guard.Wait{Reason: o.Reason, Detail: o.Detail}
	if o.Reason != guard.NeedsApproval && !o.Sent {
		w.Until = o.DueAt
	}
	o.waits = append(o.waits, w)
}

// dropRetryTimes clears each Until that is only the time of the next attempt, and not the end of the wait.
func (o *outlook) dropRetryTimes(now time.Time) {
	who := o.Evidence.Referrer()
	onlyPinned := who.PinnedUntil.After(now) && who.ItemID == 0 && !who.Queried
	for i, w := range o.waits {
		endsWithPin := w.Reason == guard.Referenced && onlyPinned
		o.waits[i].Until = w.Until.UTC()
		if w.Backoff && !endsWithPin || w.Reason == guard.Cascade {
			o.waits[i].Until = time.Time{}
		}
	}
}

// keepsOf says why each artifact was kept in an earlier round, or would be now.
func keepsOf(c *store.Cleanup, d guard.Decision) map[store.Place]string {
	keeps := map[store.Place]string{}
	for _, k := range c.Progress.Kept {
		keeps[guard.PlaceOf(k)] = k.Reason
	}
	for _, v := range d.Verdicts {
		if v.Action == guard.Keep && !v.Listed {
			keeps[v.Place] = v.Reason
		}
	}
	return keeps
}
