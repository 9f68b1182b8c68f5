package state

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// event is a fact of today's release at a second, naming a key and its derivatives.
// Deletions have a grace of 100 s, a transcode_safety of 20 s and an upload_safety of 10 s.
func event(subject string, second int, key string, derivatives ...string) store.Fact {
	f := fact(subject, second)
	f.FileID, f.ProjectID, f.Rules, f.Safety, f.UploadSafety = "f", "p", store.CurrentRules, 20*time.Second, 10*time.Second
	if key != "" {
		f.Artifacts = []store.Artifact{{Role: store.Primary, Place: store.Place{Key: key}}}
	}
	for _, d := range derivatives {
		f.Artifacts = append(f.Artifacts, store.Artifact{Role: store.Derivative, Place: store.Place{Key: d}})
	}
	return f
}

func register(second int, key string, derivatives ...string) store.Fact {
	return event(events.SubjectFileCreated, second, key, derivatives...)
}

func remove(second int, key string, derivatives ...string) store.Fact {
	return event(deleted, second, key, derivatives...)
}

func supersede(second int, key string, derivatives ...string) store.Fact {
	return event(events.SubjectObjectSuperseded, second, key, derivatives...)
}

func restore(second int) store.Fact { return event(restored, second, "") }

// undo covers the one second before it.
func undo(second int) store.Fact {
	f := event(events.SubjectDeletionsUndone, second, "")
	f.StartedAt = at(second - 1)
	return f
}

func rollBackTo(taken, second int) store.Fact {
	f := event(events.SubjectSnapshotRestored, second, "")
	f.TakenAt = at(taken)
	return f
}

func with(f store.Fact, change func(*store.Fact)) store.Fact {
	change(&f)
	return f
}

func noGrace(f *store.Fact)    { f.Grace = grace(0) }
func oldRelease(f *store.Fact) { f.Rules = 0 }

// place sorts facts onto an item of tenant t and the scopes around it.
func place(kind store.Kind, facts []store.Fact, purges ...store.Purge) State {
	record := store.Record{Purges: purges}
	scopes := Scopes{Facts: map[store.Ref][]store.Fact{}, Restores: map[string][]store.Fact{}}
	for _, f := range facts {
		scope := store.Ref{Tenant: "t", Kind: store.Tenant}
		switch family, _, _ := strings.Cut(f.Subject, "."); family {
		case "snapshot":
			scopes.Restores["t"] = append(scopes.Restores["t"], f)
		case "project":
			scope = store.Ref{Tenant: "t", Kind: store.Project, Name: "p"}
			fallthrough
		case "tenant", "deletions":
			scopes.Facts[scope] = append(scopes.Facts[scope], f)
		default:
			record.Facts = append(record.Facts, f)
		}
	}
	return Of(store.Ref{Tenant: "t", Kind: kind, Name: "f"}, record, scopes)
}

func second(t time.Time) int { return int(t.Sub(epoch) / time.Second) }

// told puts the open cleanups in words: "a<5 b<9 at 109" deletes a unless it was written after second 5.
func told(s State) string {
	var all []string
	for _, c := range s.Cleanups {
		var words []string
		for _, a := range c.Plan.Artifacts {
			if a.Deletable() {
				words = append(words, fmt.Sprintf("%s<%d", a.Key, second(c.Plan.CutoffOf(a))))
			}
		}
		words = append(words, fmt.Sprint("at ", second(c.Deadline)))
		if c.Plan.NameReused != "" {
			words = []string{"reused " + string(c.Plan.NameReused)}
		} else if c.Plan.Unregistered {
			words = []string{"unregistered"}
		}
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, "; ")
}

type facts = []store.Fact

// checkPlans also checks that the order of arrival does not matter.
func checkPlans(t *testing.T, kind store.Kind, cases map[string]struct {
	facts facts
	want  string
}) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 0))
	for name, c := range cases {
		state := place(kind, c.facts)
		if got := told(state); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
		shuffled := slices.Clone(c.facts)
		random.Shuffle(len(shuffled), reflect.Swapper(shuffled))
		if !reflect.DeepEqual(place(kind, shuffled), state) {
			t.Errorf("%s: another order gives another state", name)
		}
	}
}

type plans = map[string]struct {
	facts facts
	want  string
}

func TestADeletionThatWasTakenBack(t *testing.T) {
	checkPlans(t, store.File, plans{
		"undone, then another key":     {facts{remove(1, "wrong", "w"), undo(2), remove(9, "right")}, "right<9 at 109"},
		"restored, then another key":   {facts{remove(1, "wrong", "w"), restore(2), remove(9, "right")}, "right<9 at 109"},
		"rolled back, another key":     {facts{remove(1, "wrong"), rollBackTo(0, 2), remove(9, "right")}, "right<9 at 109"},
		"restored, but registered":     {facts{register(0, "right"), remove(1, "wrong"), restore(2), remove(9, "")}, "right<9 at 109"},
		"restored, then by id alone":   {facts{remove(1, "a", "t"), restore(2), remove(9, "")}, "a<9 t<9 at 109"},
		"rolled back, by id alone":     {facts{remove(1, "a"), rollBackTo(0, 2), remove(9, "")}, "a<9 at 109"},
		"undone, then by id alone":     {facts{remove(1, "a"), undo(2), remove(9, "")}, "unregistered"},
		"restored, and undone as well": {facts{remove(1, "a"), restore(1), undo(2), remove(9, "")}, "unregistered"},
		"restored lends derivatives":   {facts{remove(1, "a", "t"), restore(2), remove(9, "a")}, "a<9 t<9 at 109"},
		"not if the later lists some":  {facts{remove(1, "a", "t"), restore(2), remove(9, "a", "u")}, "a<9 u<9 at 109"},
		"undone lends none":            {facts{remove(1, "a", "t"), undo(2), remove(9, "a")}, "a<9 at 109"},
	})
	s := place(store.File, facts{remove(1, "wrong"), undo(2), remove(9, "right")})
	if !slices.Contains(s.Protects, store.Place{Key: "wrong"}.Name()) {
		t.Error("the key of the undone deletion is not protected until the claim")
	}
	checkPlans(t, store.Object, plans{
		"an object's, undone": {facts{supersede(1, "a", "wrong"), undo(2), supersede(9, "a")}, "a<9 at 109"},
		"an object's, twice":  {facts{supersede(1, "a", "t"), supersede(9, "a")}, "a<9 t<1 at 109"},
	})
}

func TestAFileWithSeveralKeys(t *testing.T) {
	checkPlans(t, store.File, plans{
		"until the next registration": {facts{register(1, "a"), register(5, "b"), register(7, "c"), remove(9, "")}, "a<5 b<7 c<9 at 109"},
		"with none, its last event":   {facts{register(1, "a"), register(3, "a"), remove(9, "b")}, "a<3 b<9 at 109"},
		"moved back":                  {facts{register(1, "a"), register(5, "b"), register(7, "a"), remove(9, "")}, "a<9 b<7 at 109"},
		"derivatives go by their key": {facts{register(1, "a", "s", "t"), register(5, "b", "t"), remove(9, "")}, "a<5 b<9 s<5 t<9 at 109"},
	})
}

func TestSupersededFreesAFormerKey(t *testing.T) {
	replaced := facts{register(1, "v1", "t1", "t"), register(5, "v2", "t"), remove(9, "")}
	checkPlans(t, store.File, plans{
		"freed":               {append(facts{supersede(6, "v1", "t1", "t")}, replaced...), "t<9 v2<9 at 109"},
		"timed as it's given": {append(facts{supersede(1, "v1", "t1")}, replaced...), "t<9 t1<5 v1<5 v2<9 at 109"},
		"the current key":     {append(facts{supersede(6, "v2")}, replaced...), "t<9 t1<5 v1<5 v2<9 at 109"},
		"undone":              {append(facts{supersede(6, "v1", "t1"), undo(7)}, replaced...), "t<9 t1<5 v1<5 v2<9 at 109"},
	})
	s := place(store.File, facts{register(1, "v1"), register(5, "v2"), supersede(6, "v1")})
	if want := []int64{store.Place{Key: "v2"}.Name()}; !slices.Equal(s.Protects, want) {
		t.Errorf("the file protects %v, want only its current key", s.Protects)
	}
}

func TestAnIDThatIsUsedAgain(t *testing.T) {
	reused := facts{remove(1, "old"), register(5, "new")}
	and := func(more ...store.Fact) facts { return slices.Concat(reused, more) }
	checkPlans(t, store.File, plans{
		"another key":                {reused, "reused file"},
		"known by its registration":  {facts{register(0, "old"), remove(1, ""), register(5, "new")}, "reused file"},
		"timed with the deletion":    {facts{remove(1, "old"), register(1, "new")}, "new<1 old<1 at 101"},
		"the same key":               {facts{remove(1, "a"), register(5, "a")}, "a<1 at 101"},
		"a late registration":        {facts{remove(1, ""), register(5, "a")}, "a<1 at 101"},
		"a late one, and then a new": {facts{remove(1, ""), register(3, "old"), register(5, "new")}, "reused file"},
		"restored":                   {and(restore(9)), ""},
		"deleted again":              {and(remove(200, "")), "new<200 old<1 at 300"},
		"deleted again, at once":     {and(with(remove(9, "new"), noGrace)), "new<9 old<1 at 101"},
		"its project deleted":        {and(event(events.SubjectProjectDeleted, 200, "")), "new<200 old<1 at 300"},
		"the old one's trash":        {and(with(remove(9, "old"), noGrace)), "reused file"},
		"deleted by an old release":  {and(with(remove(200, ""), oldRelease)), "new<1 old<1 at 300"},
	})
}

func TestANewFileInADeletedScope(t *testing.T) {
	for kind, subjects := range map[store.Kind][2]string{
		store.Project: {events.SubjectProjectDeleted, events.SubjectProjectRestored},
		store.Tenant:  {events.SubjectTenantDeleted, events.SubjectTenantRestored},
	} {
		gone := event(subjects[0], 0, "")
		checkPlans(t, store.File, plans{
			"its own grace":          {facts{gone, register(50, "a")}, "a<50 at 150"},
			"at the last moment":     {facts{gone, register(110, "a")}, "a<110 at 210"},
			"after it":               {facts{gone, register(111, "a")}, "reused " + string(kind)},
			"the scope is restored":  {facts{gone, register(111, "a"), event(subjects[1], 120, "")}, ""},
			"the scope goes again":   {facts{gone, register(111, "a"), event(subjects[0], 500, "")}, "a<500 at 600"},
			"the file is deleted":    {facts{gone, register(111, "a"), remove(500, "")}, "a<500 at 600"},
			"one that was unknown":   {facts{gone, remove(500, "a")}, "a<500 at 600"},
			"and is then restored":   {facts{gone, remove(500, "a"), restore(501)}, "reused " + string(kind)},
			"deleted with its scope": {facts{with(gone, noGrace), remove(5, "a")}, "a<0 at 0"},
		})
		refusals := func(all ...store.Fact) (reasons []string) {
			for _, n := range place(store.File, all).Notices {
				if n.Action == events.ReceiptFileRestoreRefused {
					reasons = append(reasons, n.Reason)
				}
			}
			return reasons
		}
		if got := refusals(register(-1, "a"), gone, restore(5)); !slices.Equal(got, []string{string(kind) + "_deleted"}) {
			t.Errorf("a restore inside a deleted %s is refused for %q", kind, got)
		}
		if got := refusals(register(-1, "a"), gone, event(subjects[1], 5, ""), restore(5)); got != nil {
			t.Errorf("a restore inside a restored %s is refused for %q", kind, got)
		}
	}
}

func TestATenantsDeletionAbandonsNoNewAccountsUpload(t *testing.T) {
	for started, want := range map[int]store.Status{110: store.SoftDeleted, 111: store.Active} {
		s := place(store.Upload, facts{event(events.SubjectTenantDeleted, 0, ""), event(events.SubjectUploadStarted, started, "")})
		if s.Status != want {
			t.Errorf("started at second %d: %s", started, s.Status)
		}
	}
}

func TestAPrefixAllowsForALateTranscoder(t *testing.T) {
	for transcoded, want := range map[int]int{3: 25, 9: 29} {
		s := place(store.File, facts{remove(5, "a"), event(events.SubjectTranscodeCompleted, transcoded, "", "t")})
		if got := second(s.Cleanups[0].Plan.PrefixCutoff); got != want {
			t.Errorf("transcoded at second %d: the cut-off is %d, want %d", transcoded, got, want)
		}
	}
}

func TestEventsThatComeAfterTheClaim(t *testing.T) {
	purge := store.Purge{Part: "main", ClaimedAt: at(101), FinishedAt: at(101)}
	late := func(f store.Fact) store.Fact { return with(f, func(f *store.Fact) { f.Seen = at(200) }) }
	for name, c := range map[string]struct {
		late   store.Fact
		status store.Status
		want   string
	}{
		"an earlier key":           {register(0, "first"), store.Purged, "first<0 at 0"},
		"a derivative":             {register(0, "a", "t"), store.Purged, "t<1 at 0"},
		"a new file with the id":   {register(50, "new"), store.Active, ""},
		"that new file's deletion": {remove(50, "new"), store.SoftDeleted, "new<50 at 150"},
	} {
		s := place(store.File, facts{remove(1, "a"), late(c.late)}, purge)
		if s.Status != c.status || told(s) != c.want {
			t.Errorf("%s: %s with %q, want %s with %q", name, s.Status, told(s), c.status, c.want)
		}
	}
}

func TestALateTranscodeIsJudgedAsOneThatCameInTime(t *testing.T) {
	purge := store.Purge{Part: "main", ClaimedAt: at(109), FinishedAt: at(150)}
	transcode := func(second int, output string) store.Fact {
		f := event(events.SubjectTranscodeCompleted, second, "", output)
		f.Artifacts[0].Prefix = strings.HasSuffix(output, "/")
		f.Seen = at(120)
		return f
	}
	for name, c := range map[string]struct {
		late store.Fact
		want string
	}{
		"of the former key":                  {transcode(2, "d"), "d<5 at 2"},
		"of the current key":                 {transcode(6, "d"), "d<9 at 6"},
		"a prefix waits for the purge's end": {transcode(6, "hls/"), "hls/<9 at 150"},
	} {
		s := place(store.File, facts{register(1, "old", "d"), register(5, "new"), remove(9, "new"), c.late}, purge)
		if told(s) != c.want {
			t.Errorf("%s: got %q, want %q", name, told(s), c.want)
		}
	}
}

func TestWhatWasRegisteredAgainAndKeptIsNoOrphan(t *testing.T) {
	purge := store.Purge{Part: "main", ClaimedAt: at(101), FinishedAt: at(101), Kept: []events.Kept{{Key: "a", Reason: "rewritten"}}}
	again := facts{remove(1, "a"), register(5, "a")}
	for name, c := range map[string]struct {
		facts facts
		want  int
	}{
		"registered again":   {again, 1},
		"registered before":  {facts{register(0, "a"), remove(1, "a")}, 0},
		"superseded since":   {append(facts{supersede(200, "a")}, again...), 0},
		"its tenant deleted": {append(facts{event(events.SubjectTenantDeleted, 200, "")}, again...), 0},
	} {
		if s := place(store.File, c.facts, purge); len(s.Protects) != c.want {
			t.Errorf("%s: protects %d keys, want %d", name, len(s.Protects), c.want)
		}
	}
}

func TestAnOldPurgesLeftoverLosesTheKeyOfAnUndoneDeletion(t *testing.T) {
	purge := store.Purge{Part: "main", ClaimedAt: at(109), FinishedAt: at(109),
		Kept: []events.Kept{{Key: "right", Reason: referenced}, {Key: "wrong", Reason: referenced}}}
	if got := told(place(store.File, facts{remove(1, "wrong"), undo(2), remove(9, "right")}, purge)); got != "right<9 at 109" {
		t.Errorf("the leftover is %q", got)
	}
}
