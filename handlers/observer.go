package handlers

import (
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/purge"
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
type Outcome = purge.Outcome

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
	AttemptPurged  = purge.Purged
	AttemptWaiting = purge.Waiting
	AttemptFailed  = purge.Failed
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
type Attempt = purge.Attempt

// WaitReasons lists every reason for which a guard keeps a cleanup open.
func WaitReasons() []string {
	return guard.ReasonsWhere(func(r guard.Reason) bool { return r.WayOut != "" })
}

// FailureReasons lists the reasons that a failed attempt can have.
func FailureReasons() []string {
	return guard.ReasonsWhere(func(r guard.Reason) bool { return r.Failure })
}

// KeepReasons lists the reasons for which a purge spares an object.
func KeepReasons() []string {
	return guard.ReasonsWhere(func(r guard.Reason) bool { return r.WhyKept != "" })
}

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
