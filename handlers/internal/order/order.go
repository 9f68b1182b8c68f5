// Package order holds the rules of the commands restore, purge and abandon: which events an item
// needs, and what came of them. It is pure, and imports guard, state, store and events.
package order

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// Verb is the command.
type Verb string

// The commands.
const (
	Restore Verb = "restore"
	Purge   Verb = "purge"
	Abandon Verb = "abandon"
)

// Order is one run of a command.
type Order struct {
	Verb Verb
	// ID starts the id of every event of the run.
	ID string
	// Shares is for Restore, WrittenBefore for Purge, and Note for Abandon.
	Shares        bool
	WrittenBefore time.Time
	Note          string
	// ScopeDeletions has the hashes of the projects' and tenants' deletions that a restore takes back.
	ScopeDeletions map[string]bool
}

// Outcome is what became of an item.
type Outcome string

// The outcomes.
const (
	// Selected has events that are not published, as in a dry run.
	Selected Outcome = "selected"
	// Pending has events that are stored, and were not seen applied.
	Pending  Outcome = "pending"
	Restored Outcome = "restored"
	// StillDeleted was not brought back by a restore that came in time.
	StillDeleted Outcome = "still_deleted"
	Purged       Outcome = "purged"
	// Kept has been purged, but not all of its objects were deleted.
	Kept      Outcome = "kept"
	Waiting   Outcome = "waiting"
	Abandoned Outcome = "abandoned"
	TooLate   Outcome = "too_late"
	// Skipped is of a kind, or in a state, that the command cannot act on.
	Skipped Outcome = "skipped"
)

// Target is a selected item.
type Target struct {
	store.Ref
	// Parts are its selected cleanups. Without any, it is selected as a whole.
	Parts []string
}

func (t Target) has(part string) bool { return len(t.Parts) == 0 || slices.Contains(t.Parts, part) }

// Step is what a command does about one item, and how far that has got.
type Step struct {
	store.Ref
	Outcome Outcome `json:"outcome"`
	// Reason is why the item waits, or why objects were kept.
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`

	// Events are to be published. They share one id.
	Events []events.Event `json:"-"`
	// Running says that the outcome is Waiting only because the purge is under way.
	Running bool `json:"-"`
	// AwaitsMembers says that a project or tenant waits only for what is in it.
	AwaitsMembers bool `json:"-"`
	// Deletions has the hashes of a project's or tenant's deletions that the events take back.
	Deletions []string `json:"-"`
	// parts are the cleanups that the events are about.
	parts []string
}

func (s Step) ends(outcome Outcome, detail string) Step {
	s.Outcome, s.Detail = outcome, detail
	return s
}

// Item is all that is known of a target.
type Item struct {
	*store.Item
	State state.State
	// Rows are its open cleanups. They were read after the record.
	Rows []*store.Cleanup
	Now  time.Time
}

// Plan returns false for an item that is not deleted, or that the run has dealt with.
func (o Order) Plan(t Target, item Item) (Step, bool) {
	if item.Kind == store.Upload && item.State.Status == store.Active {
		return Step{}, false
	}
	step := Step{Ref: t.Ref, Outcome: Selected}
	meta := events.Meta{ID: o.ID + "-" + rand.Text(), TenantID: t.Tenant}
	switch o.Verb {
	case Restore:
		return o.planRestore(step, meta, t, item)
	case Purge:
		return o.planPurge(step, meta, t, item)
	default:
		return o.planAbandon(step, meta, t, item)
	}
}

// Judge gives the outcome of a step whose events are stored. It is Pending until all of them are applied.
func (o Order) Judge(step Step, item Item) Step {
	step.Reason, step.Running, step.AwaitsMembers = "", false, false
	applied := 0
	for i := range item.Record.Facts {
		if item.Record.Facts[i].EventID == step.Events[0].Metadata().ID {
			applied++
		}
	}
	switch {
	case applied < len(step.Events):
		return step.ends(Pending, "")
	case o.Verb == Restore:
		return judgeRestore(step, item)
	case o.Verb == Purge:
		return o.judgePurge(step, item)
	default:
		return judgeAbandon(step, item)
	}
}

// published reports whether a fact is one of this run's events.
func (o Order) published(f store.Fact) bool { return strings.HasPrefix(f.EventID, o.ID+"-") }

func (item Item) life(part string) state.Life {
	for _, l := range item.State.Lives {
		if l.Part == part {
			return l
		}
	}
	return state.Life{}
}

func (item Item) row(part string) *store.Cleanup {
	for _, c := range item.Rows {
		if c.Part == part {
			return c
		}
	}
	return nil
}

// standing returns the deletions of a life that were not taken back in time.
func standing(l state.Life) []state.Deletion {
	return slices.DeleteFunc(slices.Clone(l.Deletions), func(d state.Deletion) bool { return d.End != nil })
}

func claimed(l state.Life) bool { return !l.ClaimedAt.IsZero() }

func named(ref store.Ref) events.Item { return events.Item{Kind: string(ref.Kind), Name: ref.Name} }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
