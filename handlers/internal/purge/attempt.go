package purge

import (
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// Outcome is what became of one attempt at a cleanup, or of an event. The values are public, as labels.
type Outcome string

// The outcomes of an attempt.
const (
	Purged  Outcome = "purged"
	Waiting Outcome = "waiting"
	Failed  Outcome = "failed"
)

// Attempt is how far one cleanup got.
type Attempt struct {
	Outcome Outcome
	// Reason is why it stays open.
	Reason string
	Tenant string
	Plan   *store.Plan

	// The rest is set once it is purged, and covers the earlier attempts too.
	Objects, Bytes int64
	Kept           []events.Kept
	// Delay is the time since the deadline, by the database's clock.
	Delay time.Duration
}

// failure is why a request or a query of this attempt failed, or nil.
func (j *job) failure() error {
	if j.err == nil && j.Evidence != nil {
		return j.Evidence.Err
	}
	return j.err
}

// waiting is a failure if the wait is for want of an answer from storage or a references query.
func (j *job) waiting(w guard.Wait) Attempt {
	if w.Reason == guard.StorageError || w.Reason == guard.Referenced && j.failure() != nil {
		return Attempt{Outcome: Failed, Reason: w.Reason}
	}
	return Attempt{Outcome: Waiting, Reason: w.Reason}
}

// attemptsOf leaves out the jobs for which nothing was committed, or which only go round again.
func attemptsOf(jobs []*job) []Attempt {
	all := make([]Attempt, 0, len(jobs))
	for _, j := range jobs {
		if a := j.attempt; a.Outcome != "" {
			a.Tenant, a.Plan = j.Tenant, &j.Plan
			all = append(all, a)
		}
	}
	return all
}
