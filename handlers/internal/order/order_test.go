package order

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

func at(second int) time.Time { return time.Unix(1_800_000_000+int64(second), 0) }

// fact is about the file or project "x", and names a key unless that is empty. Its grace is 100 seconds.
func fact(subject string, second int, key string) store.Fact {
	f := store.Fact{Hash: fmt.Sprint(subject, second), Subject: subject, Stored: at(second), Seen: at(second),
		FileID: "x", ProjectID: "x", DefaultGrace: 100 * time.Second, Rules: store.CurrentRules}
	if key != "" {
		f.Artifacts = []store.Artifact{{Place: store.Place{Bucket: "b", Key: key}, Role: store.Primary}}
	}
	return f
}

// story is an item's record, and the facts of its project.
type story struct {
	kind    store.Kind
	facts   []store.Fact
	purges  store.Purges
	project []store.Fact
}

func (s story) item() Item {
	ref := store.Ref{Tenant: "t", Kind: s.kind, Name: "x"}
	if s.kind == store.Object {
		ref.Name = "b/a"
	}
	record := store.Record{Facts: s.facts, Purges: s.purges}
	scopes := state.Scopes{Facts: map[store.Ref][]store.Fact{{Tenant: "t", Kind: store.Project, Name: "x"}: s.project}}
	return Item{Item: &store.Item{Ref: ref, Record: record}, State: state.Of(ref, record, scopes), Now: at(50)}
}

// applied adds a step's events, as stored at second 50.
func (s story) applied(step Step) story {
	for i, e := range step.Events {
		f := fact(e.Subject(), 50, "")
		f.Hash, f.EventID, f.Object = fmt.Sprint("order", i), e.Metadata().ID, "b/a"
		if expedited, ok := e.(events.CleanupExpedited); ok {
			f.Deletion = expedited.Deletion
		}
		s.facts = append(s.facts[:len(s.facts):len(s.facts)], f)
	}
	return s
}

func purgedAt(second int) store.Purges {
	return store.Purges{{Part: "main", ClaimedAt: at(second), FinishedAt: at(second)}}
}

func facts(all ...store.Fact) []store.Fact { return all }

var (
	created        = fact(events.SubjectFileCreated, 1, "a")
	deleted        = fact(events.SubjectFileDeleted, 2, "a")
	superseded     = fact(events.SubjectObjectSuperseded, 2, "a")
	projectDeleted = fact(events.SubjectProjectDeleted, 3, "")
	keptRewritten  = store.Purge{Part: "main", ClaimedAt: at(9), FinishedAt: at(9),
		Kept: []events.Kept{{Bucket: "b", Key: "a", Reason: guard.Rewritten}}}
)

func TestOutcomesComeFromTheStateAfterTheEvents(t *testing.T) {
	claim := func(s *story) { s.purges = purgedAt(49) }
	add := func(f store.Fact) func(*story) { return func(s *story) { s.facts = append(s.facts, f) } }
	retry := fact(events.SubjectCleanupExpedited, 20, "")
	retry.Deletion, retry.WrittenBefore = deleted.Hash, at(15)
	inTrash := story{kind: store.File, facts: facts(deleted)}
	for name, c := range map[string]struct {
		verb Verb
		story
		// meanwhile happens between the plan and the outcome.
		meanwhile func(*story)
		events    int
		want      string
	}{
		"restored":          {Restore, inTrash, nil, 1, "restored"},
		"not deleted":       {Restore, story{kind: store.File, facts: facts(created)}, nil, 0, "unselected"},
		"claimed meanwhile": {Restore, inTrash, claim, 1, "too_late"},
		"purged before": {Restore, story{kind: store.File, facts: facts(deleted), purges: purgedAt(9)}, nil,
			0, "too_late"},
		"deleted again": {Restore, inTrash, add(fact(deleted.Subject, 51, "a")), 1, "still_deleted it has been"},
		"by its project": {Restore, story{kind: store.File, facts: facts(created), project: facts(projectDeleted)},
			nil, 0, "still_deleted its project x"},
		"also by its project": {Restore, story{kind: store.File, facts: facts(deleted), project: facts(projectDeleted)},
			nil, 1, "still_deleted its project x"},
		"an id used again": {Restore, story{kind: store.File, facts: facts(deleted, fact(created.Subject, 4, "new"))},
			nil, 1, "restored"},
		"deleted again after its purge": {Restore,
			story{kind: store.File, facts: facts(deleted, fact(deleted.Subject, 20, "a")), purges: purgedAt(9)},
			nil, 1, "restored an earlier deletion was purged"},
		"before a retry": {Restore, story{kind: store.File, facts: facts(deleted, retry),
			purges: store.Purges{keptRewritten}},
			nil, 1, "too_late"},
		"an object": {Restore, story{kind: store.Object, facts: facts(superseded)}, nil, 1, "restored"},
		"an object that an earlier purge is deleting": {Restore, story{kind: store.Object,
			facts: facts(superseded, fact(superseded.Subject, 20, "a")), purges: store.Purges{{Part: "main",
				ClaimedAt: at(9)}}},
			nil, 1, "too_late"},
		"a project": {Restore, story{kind: store.Project, facts: facts(projectDeleted)}, nil, 1, "restored"},
		"a purged project": {Restore, story{kind: store.Project, facts: facts(projectDeleted), purges: purgedAt(9)},
			nil, 1, "too_late its purge started"},
		"a transcode": {Restore, story{kind: store.Transcode, facts: facts(fact(events.SubjectTranscodeFailed,
			2, "a"))},
			nil, 0, "skipped"},

		"each standing deletion": {Purge, story{kind: store.File, facts: facts(deleted),
			project: facts(projectDeleted)},
			nil, 2, "waiting its purge is under way"},
		"purged": {Purge, inTrash, func(s *story) { s.purges = purgedAt(51) }, 1, "purged"},
		"restored meanwhile": {Purge, inTrash, add(fact(events.SubjectFileRestored, 49, "")), 1,
			"too_late it was restored"},
		"nothing to purge": {Purge, story{kind: store.File, facts: facts(deleted,
			fact(events.SubjectFileRestored, 3, ""))},
			nil, 0, "unselected"},
		"kept": {Purge, inTrash, func(s *story) {
			s.purges = purgedAt(51)
			s.purges[0].Kept = []events.Kept{{Bucket: "b", Key: "a", Reason: guard.Rewritten}}
		}, 1, "kept b/a"},
		"not expedited": {Purge, story{kind: store.Transcode, facts: facts(fact(events.SubjectTranscodeFailed,
			2, "a"))},
			nil, 0, "skipped"},
	} {
		o := Order{Verb: c.verb, ID: "run"}
		step, selected := o.Plan(Target{Ref: c.item().Ref}, c.item())
		if len(step.Events) > 0 {
			if early := o.Judge(step, c.item()); early.Outcome != Pending {
				t.Errorf("%s: %s before the events are applied", name, early.Outcome)
			}
			after := c.applied(step)
			if c.meanwhile != nil {
				c.meanwhile(&after)
			}
			step = o.Judge(step, after.item())
		}
		got := fmt.Sprint(step.Outcome, " ", step.Detail)
		if !selected {
			got = "unselected"
		}
		if !strings.HasPrefix(got, c.want) || len(step.Events) != c.events {
			t.Errorf("%s: got %q and %d events, want %q and %d", name, got, len(step.Events), c.want, c.events)
		}
	}
}

func TestAPurgeExpeditesEachDeletionOnce(t *testing.T) {
	o, s := Order{Verb: Purge, ID: "run"}, story{kind: store.File, facts: facts(deleted)}
	target := Target{Ref: s.item().Ref, Parts: []string{"main"}}
	step, _ := o.Plan(target, s.item())
	if again, selected := o.Plan(target, s.applied(step).item()); selected {
		t.Errorf("the item is selected again: %+v", again)
	}
}

func TestRetryingAPurgeLeavesTheNextLifeItsGrace(t *testing.T) {
	s := story{kind: store.File, facts: facts(deleted, fact(deleted.Subject, 20, "new")),
		purges: store.Purges{keptRewritten}}
	o := Order{Verb: Purge, ID: "run", WrittenBefore: at(8)}
	step, _ := o.Plan(Target{Ref: s.item().Ref, Parts: []string{"main"}}, s.item())
	if len(step.Events) != 1 || step.Events[0].(events.CleanupExpedited).Deletion != deleted.Hash {
		t.Errorf("the events are %+v", step.Events)
	}
}

func TestOnlyWhatIsOverdueAndStuckIsAbandoned(t *testing.T) {
	for row, want := range map[*store.Cleanup]bool{
		{Reason: guard.StorageError, Deadline: at(50)}: true,
		{Reason: guard.Unregistered, Deadline: at(50)}: true,
		{Reason: guard.Unregistered, Deadline: at(51)}: false,
		{Reason: guard.Hold, Deadline: at(50)}:         false,
		{Deadline: at(50)}:                             false,
	} {
		item := story{kind: store.File, facts: facts(deleted)}.item()
		item.Rows = []*store.Cleanup{row}
		if _, got := (Order{Verb: Abandon}).Plan(Target{Ref: item.Ref}, item); got != want {
			t.Errorf("%q at %s: selected is %t", row.Reason, row.Deadline, got)
		}
	}
}
