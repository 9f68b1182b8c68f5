package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// finishTime bounds one try at recording the outcomes.
const finishTime = 30 * time.Second

// finish commits the outcome of the jobs that the lease still holds. The bytes
// are gone by now, so it outlasts a shutdown briefly and an outage for a lease.
func (r *run) finish(ctx context.Context, jobs []*job) error {
	giveUp := time.Now().Add(r.Lease)
	for {
		err := r.finishOnce(context.WithoutCancel(ctx), jobs)
		if err == nil {
			r.logFinished(jobs)
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case now := <-time.After(time.Second):
			if now.After(giveUp) {
				return err
			}
		}
	}
}

func (r *run) finishOnce(ctx context.Context, jobs []*job) error {
	finishing, cancel := context.WithTimeout(ctx, finishTime)
	defer cancel()
	err := ledger.InParts(finishing, r.DB.Reader, jobs, (*job).refs, func(batch []*job) error {
		var ended map[*job]Attempt
		err := r.DB.InTx(finishing, store.Items, func(tx *store.Tx) (err error) {
			ended, err = r.finishIn(finishing, tx, batch)
			return err
		})
		if err == nil {
			for j, attempt := range ended {
				j.attempt = attempt
			}
		}
		return err
	}, func(j *job, err error) error { return r.postpone(finishing, j, err) })
	if err == nil || finishing.Err() == nil {
		return err
	}
	splitting, cancel := context.WithTimeout(ctx, guard.MaxLookAge)
	defer cancel()
	unrecorded := where(jobs, func(j *job) bool { return j.attempt.Outcome == "" })
	return r.split(splitting, unrecorded, fmt.Errorf("its outcome took longer than %s to record", finishTime))
}

func (r *run) finishIn(ctx context.Context, tx *store.Tx, jobs []*job) (map[*job]Attempt, error) {
	l, err := r.lock(ctx, tx, jobs)
	if err != nil {
		return nil, err
	}
	if err := l.LoadScopes(ctx); err != nil {
		return nil, err
	}
	ended := make(map[*job]Attempt, len(jobs))
	for _, j := range jobs {
		e := l.Entry(j.ref)
		c := e.Cleanup(j.ID)
		if c == nil || c.Token != r.token {
			continue
		}
		c.Progress, c.Token = j.Progress, ""
		if slices.ContainsFunc(c.Plan.Artifacts, func(a store.Artifact) bool { return a.Prefix }) {
			l.ReleaseEvictions(c)
		}
		if j.err != nil || !j.done() {
			ended[j] = j.stayOpen(l, c)
			continue
		}
		kept := j.kept()
		if left := state.Left(c.Plan, kept); c.Plan.Pass == store.Leftover && len(left) > 0 {
			ended[j] = j.narrow(l, c, left)
		} else {
			ended[j] = j.complete(l, e, kept)
		}
	}
	if err := l.Commit(ctx); err != nil {
		return nil, err
	}
	return ended, tx.ForgetClaims(ctx, r.token)
}

// stayOpen records why a cleanup is not done. One that only ran out of time is ready again at once.
func (j *job) stayOpen(l *ledger.Ledger, c *store.Cleanup) Attempt {
	// Backoff is for attempts that get nowhere.
	if j.steps > 0 && c.Plan.Pass != store.Leftover && !errors.Is(j.err, errRefilled) {
		c.Attempts = 0
	}
	// By itself, a cleanup may take as long as it needs to collect evidence.
	c.Alone = errors.Is(j.err, errNoHeadway)
	var w guard.Wait
	switch {
	case j.err != nil:
		w = guard.Failed(c, l.Now, j.err)
	case j.wait != nil:
		w = *j.wait
	default:
		park(l, c, guard.Wait{Until: l.Now})
		return Attempt{}
	}
	// What ends a wait may have come, and fired its wake, since the guards were asked.
	if soon := l.Now.Add(time.Second); w.Wake != "" {
		w.Until = soon
	}
	park(l, c, w)
	return j.waiting(w)
}

// narrow has a leftover give its claim back, and wait with what is still referenced.
func (j *job) narrow(l *ledger.Ledger, c *store.Cleanup, left []store.Artifact) Attempt {
	l.Lift(c)
	l.Evict(c.Plan.Artifacts)
	c.Plan, c.NewPlan = state.Narrow(c.Plan, left), true
	c.Progress = store.Progress{
		Objects: j.Progress.Objects, Bytes: j.Progress.Bytes, InUse: j.Progress.KeptInUse,
		Kept: keptForGood(j.Progress.Kept), KeptInside: keptForGood(j.Progress.KeptInside),
		ApprovedSize: j.Progress.ApprovedSize, Unlisted: j.hidden(),
	}
	w := guard.Awaiting(c, l.Now, j.referrer)
	l.Park(c, w)
	return j.waiting(w)
}

func keptForGood(kept []events.Kept) []events.Kept {
	return slices.DeleteFunc(slices.Clone(kept), func(k events.Kept) bool { return k.Reason == guard.Referenced })
}

func (r *run) logFinished(jobs []*job) {
	var done, failed int
	var objects int64
	var failure error
	for _, j := range jobs {
		objects += j.attempt.Objects
		switch j.attempt.Outcome {
		case Purged:
			done++
		case Failed:
			failed++
			failure = cmp.Or(failure, j.failure())
		}
	}
	if done > 0 {
		r.Log.Info().Int("cleanups", done).Int64("objects", objects).Msg("purged")
	}
	if failure != nil {
		r.Log.Warn().Err(failure).Int("cleanups", failed).Msg("cleanups stay open and will be tried again")
	}
}
