// Package purge deletes bytes, and is the only package that is given something
// that can. A batch of cleanups goes through prepare, claim, rounds and finish,
// each in the file of that name. It decides nothing itself: guard does.
// It imports evidence, guard, ledger, state and store.
package purge

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// Purger is safe for use by many goroutines.
type Purger struct {
	DB       *store.DB
	Evidence *evidence.Collector
	// Deleters has each bucket's.
	Deleters map[string]blob.Deleter
	Cached   ledger.Cached
	// CachedByKey holds the buckets whose edge cache cannot purge a folder.
	CachedByKey map[string]bool
	Lease       time.Duration
	// MaxObjectsPerSecond is zero for no limit.
	MaxObjectsPerSecond int
	Log                 zerolog.Logger

	// turns has a channel for each bucket; see takeTurn.
	turns sync.Map
}

// Batch is one cleanup message.
type Batch struct {
	IDs []int64
	// CheckIntake asks whether the events that protect data are applied, just before the claim.
	CheckIntake func(context.Context) (guard.Intake, error)
	Reach       evidence.Reach
	// Progress is called whenever the lease is renewed.
	Progress func()
}

// Purge takes a batch of cleanups as far as the guards allow. Once it returns no
// error every outcome, waiting included, is committed and the message may be acked.
func (p *Purger) Purge(ctx context.Context, b Batch) ([]Attempt, error) {
	work, err := p.DB.Work(ctx, b.IDs)
	if err != nil {
		return nil, err
	}
	jobs := make([]*job, len(work))
	// Each bucket's cleanups go by themselves, so that one that hangs delays no other.
	byBucket := map[string][]*job{}
	for i, w := range work {
		jobs[i] = newJob(w)
		byBucket[jobs[i].firstBucket()] = append(byBucket[jobs[i].firstBucket()], jobs[i])
	}
	failures := make(chan error, len(byBucket))
	for _, some := range byBucket {
		r := &run{Purger: p, Batch: b, token: rand.Text(), inspector: p.Evidence.Inspector(ctx)}
		go func() { failures <- r.purge(ctx, some) }()
	}
	for range byBucket {
		err = errors.Join(err, <-failures)
	}
	return attemptsOf(jobs), err
}

// run is one attempt at some cleanups, under one lease.
type run struct {
	*Purger
	Batch
	token     string
	inspector *evidence.Inspector
	// intake is the check before the claim. It stays zero if every job has to wait anyway.
	intake guard.Intake
	lease  *lease
}

func (r *run) purge(ctx context.Context, jobs []*job) error {
	jobs, err := r.prepare(ctx, jobs)
	if err != nil {
		return err
	}
	claimed, claimErr := r.claim(ctx, jobs)
	if len(claimed) == 0 {
		return claimErr
	}
	stopRenewing := r.lease.keepAlive(ctx)
	deleting := rounds{inspector: r.inspector, deleters: r.Deleters, records: r, perSecond: r.MaxObjectsPerSecond}
	deleting.run(ctx, claimed)
	r.readyReceipts(ctx, claimed)
	stopRenewing()
	return errors.Join(r.finish(ctx, claimed), claimErr)
}

// postpone is for a cleanup whose transaction Postgres refuses or cannot finish
// in time, as when an application's trigger on the audit log fails.
func (r *run) postpone(ctx context.Context, j *job, cause error) error {
	now := time.Now()
	w := guard.Failed(j.Cleanup, now, cause)
	r.Log.Error().Err(cause).Int64("cleanup", j.ID).Msg("the database refused to record a cleanup; it stays open")
	err := r.DB.Postpone(ctx, j.ID, r.token, w.Reason, "the database refused to record it: "+w.Detail, w.Until.Sub(now))
	if err == nil {
		j.attempt = j.waiting(w)
	}
	return err
}

// split hands back cleanups that were too slow together. The relay sends them in
// smaller batches until the cause stands alone, and that one then shows why it waits.
func (r *run) split(ctx context.Context, jobs []*job, cause error) error {
	if err := r.DB.Split(ctx, idsOf(jobs), r.token); err != nil || len(jobs) > 1 {
		return err
	}
	return r.postpone(ctx, jobs[0], cause)
}
