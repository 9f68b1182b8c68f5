package purge

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

const (
	// surveyTime is for how long cleanups wait for the others in their batch to be surveyed.
	surveyTime = 8 * time.Second
	// turnTime is when a turn lapses, so that a request which hangs holds no other batch up.
	turnTime = 2 * time.Second
)

// prepare collects the evidence for the claim, about those jobs that no guard
// stops without it. It locks nothing, and returns the jobs that go on to the claim.
func (r *run) prepare(ctx context.Context, jobs []*job) ([]*job, error) {
	conditions, err := r.Evidence.Conditions(ctx, subjectsOf(jobs))
	if err != nil {
		return nil, err
	}
	var due, backedUp []*job
	for _, j := range jobs {
		waits := guard.Waits(conditions.Case(j.Cleanup))
		if len(waits) == 0 {
			due = append(due, j)
		} else if waits[0].Reason != guard.Grace && slices.ContainsFunc(waits, isSnapshot) {
			backedUp = append(backedUp, j)
		}
	}
	if err := r.findUse(ctx, backedUp, conditions.Now()); err != nil {
		return nil, err
	}
	due, err = r.worthSurveying(ctx, due, conditions.Now())
	if err != nil {
		return nil, err
	}
	if slow := r.survey(ctx, due); len(slow) > 0 {
		if err := r.DB.Split(ctx, idsOf(slow), r.token); err != nil {
			return nil, err
		}
		jobs = where(jobs, func(j *job) bool { return !slices.Contains(slow, j) })
	}
	if err := r.findReferrers(ctx, where(due, r.asksEarly), conditions.Now()); err != nil {
		return nil, err
	}
	return jobs, ctx.Err()
}

func isSnapshot(w guard.Wait) bool { return w.Reason == guard.Snapshot }

// findUse notes which keys are in use as their cleanups begin to wait for a
// backup. Newer snapshots name those keys, even if the use has ended by the claim.
func (r *run) findUse(ctx context.Context, jobs []*job, now time.Time) error {
	for _, j := range jobs {
		j.Evidence = r.Evidence.Outline(j.Cleanup)
	}
	if err := r.findReferrers(ctx, jobs, now); err != nil {
		return err
	}
	for _, j := range jobs {
		if j.Evidence.Err != nil {
			// A query that failed may have named any of them.
			for _, s := range j.Evidence.Sightings {
				j.used = append(j.used, s.Place)
			}
		}
		j.Evidence = nil
	}
	return nil
}

// worthSurveying leaves out the jobs that would wait whatever storage said: for
// a position that intake has not reached, or for a reference to end.
func (r *run) worthSurveying(ctx context.Context, jobs []*job, now time.Time) ([]*job, error) {
	behind, err := evidence.StillBehind(ctx, subjectsOf(jobs), r.Reach)
	if err != nil {
		return nil, err
	}
	leftovers := where(jobs, func(j *job) bool { return j.Plan.Pass == store.Leftover && !j.Claimed() })
	for _, j := range leftovers {
		j.Evidence = r.Evidence.Outline(j.Cleanup)
	}
	if err := r.findReferrers(ctx, leftovers, now); err != nil {
		return nil, err
	}
	var worth []*job
	for _, j := range jobs {
		if what := behind[&j.Subject]; what != "" {
			j.Evidence = &guard.Evidence{Behind: what}
		} else if j.Evidence == nil || !guard.StillReferenced(j.Cleanup, j.Evidence) {
			worth = append(worth, j)
		}
	}
	return worth, nil
}

// survey asks storage, and returns the jobs that it gave up on for the others'
// sake. A job that is alone in its batch takes as long as it needs.
func (r *run) survey(ctx context.Context, jobs []*job) (slow []*job) {
	if len(jobs) == 0 {
		return nil
	}
	bucket := jobs[0].firstBucket()
	r.inspector.AskBucket(bucket) // a lone request would leave the slots idle for part of the turn
	defer r.takeTurn(ctx, bucket)()
	surveying, giveUp := context.WithCancel(ctx)
	defer giveUp()
	if len(jobs) > 1 {
		defer time.AfterFunc(surveyTime, giveUp).Stop()
	}
	r.inspector.Survey(surveying, subjectsOf(jobs))
	gaveUp := surveying.Err() != nil && ctx.Err() == nil
	return where(jobs, func(j *job) bool { return gaveUp && errors.Is(j.Evidence.Err, context.Canceled) })
}

// takeTurn lets one batch at a time survey a bucket. Side by side they would all
// finish late, with evidence too stale to use.
func (p *Purger) takeTurn(ctx context.Context, bucket string) (end func()) {
	stored, _ := p.turns.LoadOrStore(bucket, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	end = sync.OnceFunc(func() { <-turn })
	time.AfterFunc(turnTime, end)
	return end
}

// asksEarly reports whether references could make a job wait. Every job asks them
// after its claim; asking these now as well means that a broken query, or a
// reference that still stands, claims nothing.
func (r *run) asksEarly(j *job) bool {
	queried := slices.ContainsFunc(j.Plan.Artifacts, func(a store.Artifact) bool {
		return r.Evidence.Buckets[a.Bucket].Queried()
	})
	return j.Evidence.Locked() || !j.Claimed() && (queried || j.Plan.Pass == store.Leftover || j.Plan.Swept)
}

// findReferrers also notes what the application is using, for the claim to record.
func (r *run) findReferrers(ctx context.Context, jobs []*job, now time.Time) error {
	if err := r.Evidence.FindReferrers(ctx, subjectsOf(jobs), now); err != nil {
		return err
	}
	for _, j := range jobs {
		for _, s := range j.Evidence.Sightings {
			if s.Role != store.Multipart && j.Evidence.Referrers[s.Place].InUse() {
				j.used = append(j.used, s.Place)
			}
		}
	}
	return nil
}
