package purge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store/blob"
)

const (
	// attemptTime is for how long an attempt begins rounds. What is left then goes
	// back to the queue with its progress, so that no cleanup keeps a worker for long.
	attemptTime = 5 * time.Second
	// maxRound is the most keys in one round.
	maxRound = 4000
	// maxIdleRounds is how many rounds in a row may get nowhere.
	maxIdleRounds = 8
)

var errNoHeadway = errors.New("storage or the references queries were too slow for any key to be checked and deleted in time")

// rounds is the loop that deletes the objects of claimed cleanups.
type rounds struct {
	inspector *evidence.Inspector
	deleters  map[string]blob.Deleter
	records   records
	// perSecond is the limit on deletes, or zero.
	perSecond int
}

// records is all that the rounds need of Postgres and of intake.
type records interface {
	// cases completes the jobs' evidence with who names their keys, and returns a case for each.
	cases(ctx context.Context, jobs []*job) ([]guard.Case, error)
	// awaitRate waits for the turn of so many deletes under the limit that all processes share.
	awaitRate(ctx context.Context, deletes int) error
	// announce is told of deletes before they are sent. It returns when the right to send them ends.
	announce(ctx context.Context, deletes []deletion) (time.Time, error)
}

// deletion is a verdict that calls for a request.
type deletion struct {
	*guard.Verdict
	job *job
}

// run leaves every outcome on its job.
func (r rounds) run(ctx context.Context, jobs []*job) {
	stop := time.Now().Add(attemptTime)
	idle := 0
	for open := where(jobs, (*job).going); len(open) > 0; open = where(open, (*job).going) {
		before := headway(jobs)
		if time.Now().After(stop) || idle == maxIdleRounds {
			if before == 0 || idle == maxIdleRounds {
				failAll(open, errNoHeadway)
			}
			return
		}
		if err := errors.Join(r.round(ctx, open), ctx.Err()); err != nil {
			failAll(where(open, (*job).going), err)
		}
		idle++
		if headway(jobs) > before {
			idle = 0
		}
	}
}

// headway counts the steps that the jobs have made in this attempt.
func headway(jobs []*job) int {
	steps := 0
	for _, j := range jobs {
		steps += j.steps
	}
	return steps
}

// round decides, deletes at once, and records what storage confirmed.
func (r rounds) round(ctx context.Context, jobs []*job) error {
	if err := r.decide(ctx, jobs); err != nil {
		return err
	}
	deletes := take(jobs, r.size(jobs))
	if r.perSecond > 0 && len(deletes) > 0 {
		if err := r.records.awaitRate(ctx, len(deletes)); err != nil {
			return err
		}
		// The evidence may have gone stale during that wait.
		if err := r.decide(ctx, jobs); err != nil {
			return err
		}
		deletes = take(jobs, len(deletes))
	}
	results, err := r.send(ctx, deletes, len(jobs) == 1)
	if err != nil {
		return err
	}
	for i, d := range deletes {
		d.job.recordResult(d.Verdict, results[i])
	}
	for _, j := range jobs {
		j.turnPages()
	}
	return nil
}

// decide collects evidence and asks the guards, if any job's last evidence is stale
// or used up. It then does so for all, as the others' would age meanwhile.
func (r rounds) decide(ctx context.Context, jobs []*job) error {
	now := time.Now()
	jobs = where(jobs, (*job).going)
	if !slices.ContainsFunc(jobs, func(j *job) bool { return len(j.ready(1)) == 0 || !guard.Fresh(j.Evidence.At, now) }) {
		return nil
	}
	r.inspector.Inspect(ctx, subjectsOf(jobs))
	cases, err := r.records.cases(ctx, jobs)
	if err != nil {
		return err
	}
	for i, j := range jobs {
		j.adopt(guard.Decide(cases[i]))
	}
	return nil
}

// size shrinks with each attempt that got nowhere, so that slow storage also gets through in time.
func (r rounds) size(jobs []*job) int {
	attempts := slices.MaxFunc(jobs, func(a, b *job) int { return a.Attempts - b.Attempts }).Attempts
	size := maxRound >> min(attempts, 8)
	if r.perSecond > 0 {
		return min(size, max(1, r.perSecond/4))
	}
	return size
}

// take returns the next deletes, from as many jobs as fill a round.
func take(jobs []*job, most int) []deletion {
	var deletes []deletion
	for _, j := range jobs {
		for _, v := range j.ready(most - len(deletes)) {
			deletes = append(deletes, deletion{v, j})
		}
	}
	return deletes
}

func failAll(jobs []*job, err error) {
	for _, j := range jobs {
		j.fail(err)
	}
}
