package ledger

import (
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// reconcile opens the wanted cleanups and cancels the others. Only a main
// cleanup or a retry follows the facts, and only until its claim.
func (l *Ledger) reconcile(e *Entry, wanted []state.Cleanup) {
	isWanted := make(map[string]bool, len(wanted))
	for _, w := range wanted {
		isWanted[w.Part] = true
	}
	e.Cleanups = slices.DeleteFunc(e.Cleanups, func(c *store.Cleanup) bool {
		if isWanted[c.Part] || c.Claimed() && !e.Finished(c.Part) {
			return false
		}
		if c.ID != 0 {
			l.dropped = append(l.dropped, c.ID)
			l.Lift(c)
		}
		return true
	})
	open := make(map[string]*store.Cleanup, len(e.Cleanups))
	for _, c := range e.Cleanups {
		open[c.Part] = c
	}
	for _, w := range wanted {
		c := open[w.Part]
		switch {
		case c == nil:
			c = &store.Cleanup{Tenant: e.Tenant, Part: w.Part, Progress: store.Progress{InUse: w.InUse}}
			e.Cleanups = append(e.Cleanups, c)
			l.schedule(c, w)
		case c.Claimed():
		case (state.IsMain(c.Part) || w.Plan.Pass == store.Retry) && (!c.Deadline.Equal(w.Deadline) || !c.Plan.Equal(w.Plan)):
			l.schedule(c, w)
		case e.Replayed && !c.Plan.Equal(w.Plan), c.Plan.Rules < w.Plan.Rules:
			// It was opened from a receipt, before the facts that say whose it is, or by an earlier release.
			if c.Deadline.After(w.Deadline) && c.Plan.Pass == store.Leftover {
				w.Deadline = c.Deadline
			}
			l.schedule(c, w)
		}
	}
}

// closeAbandoned drops the claimed ones among them, which reconcile would keep.
// A purge that is running then loses its lease.
func (l *Ledger) closeAbandoned(e *Entry, abandoned []state.Abandoned) {
	if len(abandoned) == 0 {
		return
	}
	parts := make(map[string]bool, len(abandoned))
	for _, a := range abandoned {
		parts[a.Part] = true
	}
	e.Cleanups = slices.DeleteFunc(e.Cleanups, func(c *store.Cleanup) bool {
		if parts[c.Part] && c.Claimed() {
			// Some of its objects may be gone.
			l.ReleaseEvictions(c)
			l.Evict(c.Plan.Artifacts)
			l.dropped = append(l.dropped, c.ID)
			l.Lift(c)
			return true
		}
		return false
	})
}

// Lift ends a cleanup's tombstones, or lets them linger if a delete may still be on its way.
func (l *Ledger) Lift(c *store.Cleanup) {
	if c.Progress.Doubt || c.Token != "" {
		l.lingering = append(l.lingering, c.Tombstones...)
	}
	c.Tombstones, c.Progress.Doubt = nil, false
}

func (l *Ledger) schedule(c *store.Cleanup, w state.Cleanup) {
	l.evictDeleted(c.Plan, w.Plan)
	c.Progress.Approved, c.Progress.ApprovedSize = false, false
	c.Progress.Unused = nil
	c.Plan, c.NewPlan, c.Deadline, c.Attempts = w.Plan, true, w.Deadline, 0
	l.Park(c, guard.FirstWait(c, l.Now))
}

// recheck is how often a wait with no known end is asked again, in case its wake is lost.
const recheck = 24 * time.Hour

// Park records a wait on the row, and gives up any lease on it.
func (l *Ledger) Park(c *store.Cleanup, w guard.Wait) {
	c.Reason, c.Detail, c.Wake, c.DueAt = w.Reason, w.Detail, w.Wake, w.Until
	switch {
	case w.Until.IsZero():
		c.DueAt = l.Now.Add(recheck)
	case !w.Until.After(l.Now):
		c.Reason, c.Detail, c.Wake, c.DueAt = "", "", "", time.Time{}
	}
	if w.Backoff {
		c.Attempts++
	}
	// A token that is still on the row belongs to a process that never reported back.
	c.Progress.Doubt = c.Progress.Doubt || c.Token != ""
	c.Token, c.LeaseUntil = "", time.Time{}
	l.dirty[c] = true
}

// Take puts a cleanup under the lease and tombstones its keys. A main cleanup's claim closes the
// item's life: its references end, and a restore is refused.
func (l *Ledger) Take(e *Entry, c *store.Cleanup, token string, lease time.Duration) {
	if !c.Claimed() {
		c.Progress.ClaimedAt = l.Now
		// Waits before the claim say nothing of how deletes will go. A leftover
		// keeps its count, as it may go back to waiting for a reference.
		if c.Plan.Pass != store.Leftover {
			c.Attempts = 0
		}
		if state.IsMain(c.Part) {
			e.AddPurge(store.Purge{Part: c.Part, ClaimedAt: l.Now})
		}
	}
	c.Progress.Doubt = c.Progress.Doubt || c.Token != ""
	c.Tombstones = c.Plan.Tombstones()
	c.Token, c.LeaseUntil = token, l.Now.Add(lease)
	c.DueAt, c.Reason, c.Detail, c.Wake = c.LeaseUntil, "", "", ""
	l.dirty[c] = true
}
