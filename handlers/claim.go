package handlers

import (
	"context"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
)

// claim asks every guard about each job, under the locks, and commits either a
// wait or a lease. It returns the jobs that this process may now delete.
func (h *Handlers) claim(ctx context.Context, jobs []*job, look *Look, lease *lease) ([]*job, error) {
	var claimed []*job
	err := ledger.Isolate(jobs, func(batch []*job) error {
		var won map[*job]*store.Cleanup
		var parked attempts
		err := h.db.InTx(ctx, store.Items, func(tx *store.Tx) (err error) {
			parked = attempts{}
			won, err = h.claimIn(ctx, tx, batch, look, lease, parked)
			return err
		})
		if err == nil {
			parked.committed()
		}
		for _, j := range batch {
			if c := won[j]; c != nil && err == nil {
				j.Cleanup = *c
				claimed, lease.ids = append(claimed, j), append(lease.ids, j.ID)
			}
		}
		return err
	}, func(j *job, err error) error { return h.postpone(ctx, j, lease.token, err) })
	return claimed, err
}

func (h *Handlers) claimIn(ctx context.Context, tx *store.Tx, jobs []*job, look *Look, lease *lease, parked attempts) (map[*job]*store.Cleanup, error) {
	l, err := ledger.Lock(ctx, tx, h.cached, refsOf(jobs))
	if err != nil {
		return nil, err
	}
	// The claim judges the facts as they stand, not the row as it was sent.
	if err := l.Settle(ctx); err != nil {
		return nil, err
	}
	var open []*store.Cleanup
	for _, j := range jobs {
		open = append(open, l.Entry(j.Ref()).Cleanups...)
	}
	if h.settings.MaxFilesPerHour > 0 {
		if err := tx.LockSpending(ctx); err != nil {
			return nil, err
		}
	}
	conditions, err := h.conditions(ctx, tx.Reader, l.Now, open)
	if err != nil {
		return nil, err
	}

	won, spentBefore := map[*job]*store.Cleanup{}, conditions.common.Spent.Files
	for _, j := range jobs {
		e := l.Entry(j.Ref())
		c := e.Cleanup(j.ID)
		if c == nil || c.LeaseUntil.After(l.Now) {
			continue
		}
		noteUse(c, j.used)
		judged := conditions.of(c)
		if j.evidence != nil && c.Plan.Equal(j.Plan) {
			judged.Intake, judged.Evidence = look, j.evidence
			followUse(c, *j.evidence, look.At)
		}
		switch waits := guard.Waits(judged); {
		case len(waits) > 0:
			l.Park(c, waits[0])
			parked[j] = j.waiting(waits[0])
		case judged.Evidence == nil:
			// Things changed since the evidence was gathered: go round again.
			l.Park(c, guard.Wait{Until: l.Now})
		default:
			if h.settings.MaxFilesPerHour > 0 && guard.Spends(c) {
				conditions.common.Spent.Files++
			}
			l.Take(e, c, lease.token, lease.length)
			won[j] = c
		}
	}
	if err := l.Commit(ctx); err != nil || len(won) == 0 {
		return nil, err
	}
	if spent := conditions.common.Spent.Files - spentBefore; spent > 0 {
		if err := tx.Spend(ctx, spent); err != nil {
			return nil, err
		}
	}
	return won, tx.CommitBy(ctx, look.At.Add(guard.MaxLookAge))
}

func noteUse(c *store.Cleanup, used []store.Place) {
	for _, p := range used {
		if c.Plan.Pass == store.Leftover {
			c.Progress.InUse = true
		} else if !slices.Contains(c.Progress.Used, p) {
			c.Progress.Used = append(c.Progress.Used, p)
		}
	}
}

// followUse moves a leftover's deadline for as long as a pin or query names its
// keys, and once more when that has ended: every snapshot until then can name them.
func followUse(c *store.Cleanup, e guard.Evidence, now time.Time) {
	if c.Plan.Pass == store.Leftover && (c.Progress.InUse || e.Referrer.InUse()) {
		c.Deadline, c.Progress.InUse = now, e.Referrer.InUse() || e.Err != nil
	}
}
