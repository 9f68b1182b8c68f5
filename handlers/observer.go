package handlers

import (
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// Observer hears what has been committed. It is never called inside a
// transaction, and must not block.
type Observer interface {
	// Applied gets the events of one transaction.
	Applied(began time.Time, arrivals []Arrival)
	// Attempted gets the cleanups of one batch.
	Attempted(began time.Time, attempts []Attempt)
}

// Observe sets the observer. Call it before any other method.
func (h *Handlers) Observe(o Observer) { h.observer = o }

type unobserved struct{}

func (unobserved) Applied(time.Time, []Arrival)   {}
func (unobserved) Attempted(time.Time, []Attempt) {}

// Outcome is what became of an event, or of one attempt at a cleanup. The values are public, as labels.
type Outcome string

// The outcomes of an event.
const (
	EventApplied Outcome = "applied"
	EventRepeat  Outcome = "repeat"
	EventDead    Outcome = "dead_letter"
	// EventSkipped was pruned or resolved before.
	EventSkipped Outcome = "skipped"
)

// The outcomes of an attempt.
const (
	AttemptPurged  Outcome = "purged"
	AttemptWaiting Outcome = "waiting"
	AttemptFailed  Outcome = "failed"
)

// Arrival is one message that intake has committed.
type Arrival struct {
	// Subject can be any text, if the message is a dead letter.
	Subject         string
	Outcome         Outcome
	Tenant, EventID string
	Traceparent     string
}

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

// WaitReasons lists every reason for which a guard keeps a cleanup open.
func WaitReasons() []string {
	return []string{guard.Grace, guard.Unregistered, guard.IntakeBehind, guard.HistoryGap, guard.Paused, guard.UnreadableEvent,
		guard.Hold, guard.Snapshot, guard.Cascade, guard.NeedsApproval, guard.ObjectLock, guard.StorageError, guard.Referenced}
}

// FailureReasons lists the reasons that a failed attempt can have.
func FailureReasons() []string { return []string{guard.StorageError, guard.Referenced} }

// KeepReasons lists the reasons for which a purge spares an object.
func KeepReasons() []string { return []string{guard.Referenced, guard.Rewritten} }

// arrivals tells what a committed transaction made of each message in its batch.
// admitted keeps the batch's order, and dead has only the new dead letters.
func arrivals(batch, admitted []effect, dead []store.DeadLetter) []Arrival {
	newlyDead := map[string]int{}
	for _, d := range dead {
		newlyDead[d.Subject]++
	}
	all := make([]Arrival, len(batch))
	for i, e := range batch {
		m := e.message
		all[i] = Arrival{Subject: m.Subject, Outcome: EventSkipped, Tenant: e.tenant, EventID: e.eventID, Traceparent: e.trace}
		if len(admitted) == 0 || admitted[0].message.Stream != m.Stream || admitted[0].message.Sequence != m.Sequence {
			continue
		}
		switch {
		case admitted[0].news:
			all[i].Outcome = EventApplied
		case admitted[0].refusal != nil && newlyDead[m.Subject] > 0:
			all[i].Outcome = EventDead
			newlyDead[m.Subject]--
		default:
			all[i].Outcome = EventRepeat
		}
		admitted = admitted[1:]
	}
	return all
}

// attempts is what one run of a transaction made of its jobs.
type attempts map[*job]Attempt

// committed makes them count.
func (all attempts) committed() {
	for j, a := range all {
		j.attempt = a
	}
}

// waiting is a failure if the wait is for want of an answer from storage or a references query.
func (j *job) waiting(w guard.Wait) Attempt {
	if w.Reason == guard.StorageError || w.Reason == guard.Referenced && (j.err != nil || j.evidence != nil && j.evidence.Err != nil) {
		return Attempt{Outcome: AttemptFailed, Reason: w.Reason}
	}
	return Attempt{Outcome: AttemptWaiting, Reason: w.Reason}
}

func (j *job) purged(at time.Time, kept []events.Kept) Attempt {
	return Attempt{Outcome: AttemptPurged, Objects: j.Progress.Objects + j.count, Bytes: j.Progress.Bytes + j.bytes, Kept: kept, Delay: at.Sub(j.Deadline)}
}

// attempted leaves out the jobs for which nothing was committed, or which only go round again.
func (h *Handlers) attempted(began time.Time, jobs []*job) {
	all := make([]Attempt, 0, len(jobs))
	for _, j := range jobs {
		if a := j.attempt; a.Outcome != "" {
			a.Tenant, a.Plan = j.Tenant, &j.Plan
			all = append(all, a)
		}
	}
	h.observer.Attempted(began, all)
}
