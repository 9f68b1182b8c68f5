package state

import (
	"slices"
	"testing"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

func TestOneUseOfAnIDDoesNotSpeakForAnother(t *testing.T) {
	for _, c := range []struct {
		name  string
		facts facts
		want  string
	}{
		{"emptying the trash ends the grace of the same key",
			facts{remove(1, "a"), with(remove(9, "a"), noGrace)}, "a<1 at 9"},
		{"emptying the old key's trash leaves the new key its grace",
			facts{remove(1, "a"), register(3, "b"), remove(5, "b"), with(remove(9, "a"), noGrace)}, "a<1 b<5 at 105"},
		{"a second key has its own grace, though it was never registered",
			facts{remove(1, "a"), remove(50, "b", "b.jpg")}, "a<1 b<1 b.jpg<1 at 150"},
		{"a former key is free from its deletion by id, not from the next registration",
			facts{register(1, "a"), remove(2, ""), register(8, "b"), remove(9, "")}, "a<2 b<9 at 109"},
		{"emptying the trash does not make the old key the current one",
			facts{remove(1, "a"), register(3, "b"), with(remove(5, "a"), noGrace), remove(9, "")}, "a<1 b<9 at 109"},
		{"emptying the first file's trash says nothing of the third",
			facts{remove(1, "a"), register(2, "b"), remove(3, "b"), register(4, "c"), remove(5, "a")}, "reused file"},
		{"restoring the id's new file does not give it back the old key",
			facts{register(1, "a"), remove(2, ""), register(6, "b"), restore(7), remove(9, "")}, "a<2 b<9 at 109"},
		{"a former key is free from its project's deletion",
			facts{register(1, "a"), event(events.SubjectProjectDeleted, 2, ""), register(200, "b"), remove(201, "")},
			"a<2 b<201 at 301"},
		{"a file that was restored before it moved kept its key until then",
			facts{register(1, "a"), remove(2, ""), restore(3), register(6, "b"), remove(9, "")}, "a<6 b<9 at 109"},
	} {
		if got := told(place(store.File, c.facts)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func protects(s State, key string) bool {
	return slices.Contains(s.Protects, store.Place{Key: key}.Name())
}

func TestASupersededObjectFreesOnlyTheDerivativesThatCameWithIt(t *testing.T) {
	s := place(store.File, facts{register(1, "a", "own", "handed on"), register(2, "b", "handed on"),
		supersede(3, "a", "own", "handed on"), register(4, "c")})
	if protects(s, "own") || !protects(s, "handed on") {
		t.Errorf("the file protects own: %t, handed on: %t", protects(s, "own"), protects(s, "handed on"))
	}
}

func TestAKeyInUseAgainIsProtectedUnlessALaterDeletionStands(t *testing.T) {
	purge := store.Purge{Part: "main", ClaimedAt: at(101), FinishedAt: at(102),
		Kept: []events.Kept{{Key: "a", Reason: "rewritten"}}}
	undoAfterTheClaim := with(undo(110), func(f *store.Fact) { f.StartedAt = at(90) })
	tenantDeleted := event(events.SubjectTenantDeleted, 95, "")
	overtaken := with(register(2, "a"), func(f *store.Fact) { f.Seen = at(105) })
	for _, c := range []struct {
		name string
		more facts
		want bool
	}{
		{"nothing more", nil, true},
		{"its deletion", facts{remove(95, "a")}, false},
		{"its deletion, undone", facts{remove(95, "a"), undoAfterTheClaim}, true},
		{"its tenant's deletion", facts{tenantDeleted}, false},
		{"its tenant's deletion, undone", facts{tenantDeleted, undoAfterTheClaim}, true},
		{"an older registration that is applied last", facts{supersede(3, "a"), overtaken}, true},
	} {
		s := place(store.File, append(facts{remove(1, "a"), register(5, "a")}, c.more...), purge)
		if got := protects(s, "a"); got != c.want {
			t.Errorf("%s: protected is %t", c.name, got)
		}
	}
}

func TestADerivativeThatAnotherItemKeptIsProtectedOnlyIfTheKeyWasWrittenAgain(t *testing.T) {
	for reason, want := range map[string]bool{"rewritten": true, referenced: false} {
		purge := store.Purge{Part: "main", ClaimedAt: at(101), FinishedAt: at(102),
			Kept: []events.Kept{{Key: "a", Reason: reason}, {Key: "a.jpg", Reason: referenced}}}
		s := place(store.File, facts{remove(1, "a"), register(5, "a", "a.jpg")}, purge)
		if got := protects(s, "a.jpg"); got != want {
			t.Errorf("with the key kept as %s, protected is %t", reason, got)
		}
	}
}

func TestARestoreThatOvertookADeletionFollowsItIntoTheNextLife(t *testing.T) {
	purge := store.Purge{Part: "main", ClaimedAt: at(101), FinishedAt: at(102)}
	overtaken := with(remove(50, "b"), func(f *store.Fact) { f.Seen = at(105) })
	old := facts{register(0, "a"), event(events.SubjectTenantDeleted, 1, ""), event(events.SubjectTenantRestored, 103, "")}
	old[2].Stated = at(40)
	for want, more := range map[store.Status]facts{store.SoftDeleted: {overtaken}, store.Active: {overtaken, restore(60)}} {
		if got := place(store.File, slices.Concat(old, more), purge).Status; got != want {
			t.Errorf("the next life is %s, want %s", got, want)
		}
	}
}

func TestADeletionAfterTheKeyWasRegisteredAgainHasItsOwnGrace(t *testing.T) {
	again := facts{remove(1, "a"), register(5, "a", "t")}
	and := func(more ...store.Fact) facts { return slices.Concat(again, more) }
	projectDeleted := event(events.SubjectProjectDeleted, 50, "")
	tenantDeleted := event(events.SubjectTenantDeleted, 50, "")
	checkPlans(t, store.File, plans{
		"by key":                   {and(remove(50, "a")), "a<1 t<1 at 150"},
		"by id alone":              {and(remove(50, "")), "a<1 t<1 at 150"},
		"of its project":           {and(projectDeleted), "a<1 t<1 at 150"},
		"of its tenant":            {and(tenantDeleted), "a<1 t<1 at 150"},
		"said twice":               {and(remove(50, "a"), remove(60, "a")), "a<1 t<1 at 150"},
		"then registered again":    {and(remove(50, "a"), register(60, "a")), "a<1 t<1 at 150"},
		"and deleted a third time": {and(remove(50, "a"), register(60, "a"), remove(70, "a")), "a<1 t<1 at 170"},
		"then another key's trash": {and(remove(50, "a"), with(remove(60, "b"), noGrace)), "a<1 b<1 t<1 at 150"},
		"then the id's next file":  {and(remove(50, "a"), register(55, "b"), with(remove(60, "b"), noGrace)), "a<50 b<60 t<50 at 150"},
		"undone":                   {and(remove(50, "a"), undo(51)), "a<1 t<1 at 101"},
		"the trash is emptied":     {and(remove(50, "a"), with(remove(60, "a"), noGrace)), "a<1 t<1 at 60"},

		"the first had no grace":    {facts{with(remove(1, "a"), noGrace), register(5, "a"), remove(50, "a")}, "a<1 at 150"},
		"the first gave only an id": {facts{remove(1, ""), register(5, "a"), remove(50, "a")}, "a<1 at 150"},
		"registered with the first": {facts{remove(1, "a"), register(1, "a"), remove(50, "a")}, "a<1 at 101"},
		"not registered again":      {facts{register(0, "a"), remove(1, "a"), remove(50, "a")}, "a<1 at 101"},
	})
}
