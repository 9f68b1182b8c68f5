package purge

import (
	"context"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
)

// cases reads the conditions last, so that they include what the position covered.
// A pin that has ended since the claim's check of intake still counts.
func (r *run) cases(ctx context.Context, jobs []*job) ([]guard.Case, error) {
	subjects := subjectsOf(jobs)
	if err := r.Evidence.Vouch(ctx, subjects, r.intake.At, r.Reach); err != nil {
		return nil, err
	}
	conditions, err := r.Evidence.Conditions(ctx, subjects)
	if err != nil {
		return nil, err
	}
	cases := make([]guard.Case, len(jobs))
	for i, j := range jobs {
		j.Progress.Awaited = nil
		if j.Evidence.Behind != "" {
			j.Progress.Awaited = j.Awaited
		}
		cases[i] = conditions.Case(j.Cleanup)
		cases[i].Evidence = j.Evidence
	}
	return cases, nil
}

func (r *run) awaitRate(ctx context.Context, deletes int) error {
	wait, err := r.DB.Reserve(ctx, time.Duration(deletes)*time.Second/time.Duration(r.MaxObjectsPerSecond))
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
		return nil
	}
}

// announce records the keys under prefixes for a cache that cannot purge a
// folder, since afterwards no listing could name them. Then it renews the lease.
func (r *run) announce(ctx context.Context, deletes []deletion) (time.Time, error) {
	listed := map[int64][]store.Place{}
	for _, d := range deletes {
		if d.Prefix && d.Action == guard.Delete && r.CachedByKey[d.Bucket] {
			listed[d.job.ID] = append(listed[d.job.ID], store.Place{Bucket: d.Bucket, Key: d.Target.Key})
		}
	}
	var purges []store.CDNPurge
	for cleanup, places := range listed {
		purges = append(purges, ledger.CDNPurges(slices.Compact(places), cleanup)...)
	}
	if err := r.DB.AddCDNPurges(ctx, purges); err != nil {
		return time.Time{}, err
	}
	return r.lease.renew(ctx)
}
