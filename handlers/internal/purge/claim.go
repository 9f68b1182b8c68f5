package purge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
)

// claim asks every guard about each job, under the locks, and commits either a
// wait or a lease. It returns the jobs that this process may now delete.
func (r *run) claim(ctx context.Context, jobs []*job) ([]*job, error) {
	began := time.Now()
	if slices.ContainsFunc(jobs, func(j *job) bool { return j.Evidence != nil }) {
		var err error
		if r.intake, err = r.CheckIntake(ctx); err != nil {
			return nil, err
		}
	}
	r.lease = &lease{db: r.DB, token: r.token, length: r.Lease, since: time.Now(), progress: r.Progress}
	claiming, cancel := context.WithTimeout(ctx, guard.MaxLookAge)
	defer cancel()
	err := ledger.InParts(claiming, r.DB.Reader, jobs, (*job).refs, func(batch []*job) error {
		var outcomes map[*job]claimOutcome
		err := r.DB.InTx(claiming, store.Items, func(tx *store.Tx) (err error) {
			outcomes, err = r.claimIn(claiming, tx, batch)
			return err
		})
		if err != nil {
			return err
		}
		for _, j := range batch {
			j.judged = true
			j.attempt = outcomes[j].attempt
			if taken := outcomes[j].taken; taken != nil {
				*j.Cleanup = *taken
				j.claimed = true
			}
		}
		return nil
	}, func(j *job, err error) error {
		j.judged = true
		return r.postpone(ctx, j, err)
	})
	if err != nil && ctx.Err() == nil && time.Since(began) >= guard.MaxLookAge {
		unjudged := where(jobs, func(j *job) bool { return !j.judged })
		err = r.split(ctx, unjudged, fmt.Errorf("its claim took longer than %s", guard.MaxLookAge))
	}
	claimed := where(jobs, func(j *job) bool { return j.claimed })
	r.lease.ids = idsOf(claimed)
	return claimed, err
}

// claimOutcome is the row of a job that was claimed, or else why it waits.
type claimOutcome struct {
	taken   *store.Cleanup
	attempt Attempt
}

func (r *run) claimIn(ctx context.Context, tx *store.Tx, jobs []*job) (map[*job]claimOutcome, error) {
	l, conditions, err := r.lockForClaim(ctx, tx, jobs)
	if err != nil {
		return nil, err
	}
	outcomes := make(map[*job]claimOutcome, len(jobs))
	taken, spent := 0, 0
	for _, j := range jobs {
		e := l.Entry(j.ref)
		c := e.Cleanup(j.ID)
		if c == nil || c.LeaseUntil.After(l.Now) {
			continue
		}
		guard.NoteUse(c, j.used)
		question := conditions.Case(c)
		question.Spent.Files += spent
		if j.Evidence != nil && c.Plan.Equal(j.Plan) && sameProgress(c.Progress, j.Progress) {
			question.Intake, question.Evidence = &r.intake, j.Evidence
			guard.FollowUse(c, j.Evidence, r.intake.At)
			c.Progress.Awaited = j.Awaited
		}
		switch waits := guard.Decide(question).Waits; {
		case len(waits) > 0:
			park(l, c, waits[0])
			outcomes[j] = claimOutcome{attempt: j.waiting(waits[0])}
		case question.Evidence == nil || j.Survey == nil:
			// Things changed since the evidence was collected: go round again.
			l.Park(c, guard.Wait{Until: l.Now})
		default:
			if question.MaxFilesPerHour > 0 && guard.Spends(c) {
				spent++
			}
			l.Take(e, c, r.token, r.Lease)
			outcomes[j] = claimOutcome{taken: c}
			taken++
		}
	}
	if err := l.Commit(ctx); err != nil || taken == 0 {
		return outcomes, err
	}
	if spent > 0 {
		if err := tx.Spend(ctx, spent); err != nil {
			return nil, err
		}
	}
	return outcomes, tx.CommitBy(ctx, r.intake.At.Add(guard.MaxLookAge))
}

// sameProgress reports that no other attempt has got anywhere since the row was read.
func sameProgress(a, b store.Progress) bool {
	return a.ClaimedAt.Equal(b.ClaimedAt) && slices.Equal(a.Done, b.Done) && maps.Equal(a.Listings, b.Listings)
}

// lockForClaim settles the items first: the claim judges the facts as they
// stand, not the row as it was sent.
func (r *run) lockForClaim(ctx context.Context, tx *store.Tx, jobs []*job) (*ledger.Ledger, evidence.Conditions, error) {
	l, err := r.lock(ctx, tx, jobs)
	if err == nil {
		err = l.Settle(ctx)
	}
	if err == nil && r.Evidence.Settings.MaxFilesPerHour > 0 {
		err = tx.LockSpending(ctx)
	}
	if err != nil {
		return nil, evidence.Conditions{}, err
	}
	var open []*store.Cleanup
	for _, j := range jobs {
		if c := l.Entry(j.ref).Cleanup(j.ID); c != nil {
			open = append(open, c)
		}
	}
	conditions, err := evidence.ReadConditions(ctx, tx.Reader, r.Evidence.Settings, l.Now, open)
	return l, conditions, err
}

// lock locks the jobs' items and cleanups.
func (r *run) lock(ctx context.Context, tx *store.Tx, jobs []*job) (*ledger.Ledger, error) {
	cleanups := make([]*store.Cleanup, len(jobs))
	for i, j := range jobs {
		cleanups[i] = j.Cleanup
	}
	tx.Recall(cleanups)
	return ledger.Lock(ctx, tx, r.Cached, refsOf(jobs))
}

// park records a wait. A position is kept only while intake is all that the cleanup waits for.
func park(l *ledger.Ledger, c *store.Cleanup, w guard.Wait) {
	if w.Reason != guard.IntakeBehind {
		c.Progress.Awaited = nil
	}
	l.Park(c, w)
}

// refs returns the item that the job's claim and finish must lock.
func (j *job) refs() []store.Ref { return refsOf([]*job{j}) }
