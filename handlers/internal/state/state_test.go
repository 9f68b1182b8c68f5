package state

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func grace(seconds int) *time.Duration { return new(time.Duration(seconds) * time.Second) }

// fact is stored at the given second, with a default grace of 100 s.
func fact(subject string, stored int, changes ...func(*store.Fact)) store.Fact {
	f := store.Fact{Hash: fmt.Sprint(subject, stored), Subject: subject, Stored: at(stored), Seen: at(stored), DefaultGrace: 100 * time.Second}
	for _, change := range changes {
		change(&f)
	}
	return f
}

func stateOf(kind store.Kind, facts ...store.Fact) State {
	var record store.Record
	recorder := NewRecorder(&record)
	for _, f := range facts {
		recorder.Add(f)
	}
	return Of(store.Ref{Tenant: "t", Kind: kind, Name: "f"}, record, Scopes{})
}

const (
	deleted  = events.SubjectFileDeleted
	restored = events.SubjectFileRestored
)

func TestDeadline(t *testing.T) {
	graced := func(s int) func(*store.Fact) { return func(f *store.Fact) { f.Grace = grace(s) } }
	timed := func(s int) func(*store.Fact) { return func(f *store.Fact) { f.Stated = at(s) } }
	for name, c := range map[string]struct {
		facts []store.Fact
		want  int // 0 is not deleted
	}{
		"the first deletion, with the default": {[]store.Fact{fact(deleted, 1), fact(deleted, 5)}, 101},
		"the latest that states one":           {[]store.Fact{fact(deleted, 1, graced(50)), fact(deleted, 5, graced(0)), fact(deleted, 9)}, 5},
		"grace runs from the stored time":      {[]store.Fact{fact(deleted, 10, timed(-500), graced(20))}, 30},
		"purge_after in the past":              {[]store.Fact{fact(deleted, 10, func(f *store.Fact) { f.PurgeAfter = at(-5) })}, 10},
		"min_grace":                            {[]store.Fact{fact(deleted, 10, graced(0), func(f *store.Fact) { f.MinGrace = 7 * time.Second })}, 17},
		"a tie takes the later deadline":       {[]store.Fact{fact(deleted, 2, timed(1), graced(50)), fact(deleted, 3, timed(1), graced(0))}, 52},
		"a restore wins a tie":                 {[]store.Fact{fact(restored, 1), fact(deleted, 2, timed(1))}, 0},
		"a restore before its deletion":        {[]store.Fact{fact(deleted, 2), fact(restored, 3, timed(1))}, 102},
		"a time in the future is the stored":   {[]store.Fact{fact(deleted, 1, timed(999)), fact(restored, 2)}, 0},
		"a restored deletion no longer counts": {[]store.Fact{fact(deleted, 1, graced(2)), fact(restored, 2), fact(deleted, 3)}, 103},
		"registration never undeletes":         {[]store.Fact{fact(deleted, 1), fact(events.SubjectFileCreated, 2)}, 101},
	} {
		s := stateOf(store.File, c.facts...)
		if c.want == 0 && (s.Status != store.Active || len(s.Cleanups) > 0) ||
			c.want != 0 && (s.Status != store.SoftDeleted || !s.Cleanups[0].Deadline.Equal(at(c.want))) {
			t.Errorf("%s: %s until %v, want second %d", name, s.Status, s.PurgeAfter, c.want)
		}
	}
}

func randomFact(r *rand.Rand, subjects []string, n int) store.Fact {
	f := fact(subjects[r.IntN(len(subjects))], r.IntN(6))
	f.Hash, f.EventID, f.Shares, f.Erase = fmt.Sprint(r.Uint32(), n), fmt.Sprint(n), r.IntN(2) == 0, r.IntN(4) == 0
	f.FileID, f.UploadID, f.ProjectID, f.Safety = "f", "u", []string{"", "p", "q"}[r.IntN(3)], time.Hour
	if r.IntN(2) == 0 {
		f.Stated, f.Size = at(r.IntN(8)), new(r.Int64N(100))
	}
	if r.IntN(3) == 0 {
		f.Grace, f.ExpiresAt = grace(r.IntN(3)), at(r.IntN(9))
	}
	for range r.IntN(3) {
		f.Artifacts = append(f.Artifacts, store.Artifact{Role: []store.Role{store.Primary, store.Derivative, store.Staging}[r.IntN(3)],
			Place: store.Place{Bucket: "b", Key: fmt.Sprint("t/", r.IntN(3))}})
	}
	return f
}

// permutations calls visit with every order of the facts from i on.
func permutations(facts []store.Fact, i int, visit func()) {
	if i == len(facts) {
		visit()
	}
	for j := i; j < len(facts); j++ {
		facts[i], facts[j] = facts[j], facts[i]
		permutations(facts, i+1, visit)
		facts[i], facts[j] = facts[j], facts[i]
	}
}

func TestEveryOrderAndRepetitionGivesTheSameState(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	for kind, subjects := range map[store.Kind][]string{
		store.File:      {events.SubjectFileCreated, deleted, deleted, restored, events.SubjectTranscodeCompleted, events.SubjectUploadStarted},
		store.Upload:    {events.SubjectUploadStarted, events.SubjectUploadAbandoned, events.SubjectFileCreated},
		store.Transcode: {events.SubjectTranscodeFailed},
	} {
		for range 60 {
			facts := make([]store.Fact, 1+r.IntN(4))
			for i := range facts {
				facts[i] = randomFact(r, subjects, i)
			}
			want := stateOf(kind, facts...)
			// A copy that JetStream stored later is the same event.
			again := facts[r.IntN(len(facts))]
			again.Stored = again.Stored.Add(time.Minute)
			facts = append(facts, again)
			permutations(facts, 0, func() {
				got := stateOf(kind, facts...)
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("%s with %+v\n got %+v\nwant %+v", kind, facts, got, want)
				}
			})
		}
	}
}

func TestReceiptsFollowSpellsOfBeingDeleted(t *testing.T) {
	s := stateOf(store.File, fact(deleted, 1), fact(deleted, 2), fact(restored, 3), fact(restored, 4), fact(deleted, 5))
	var got []string
	for _, n := range s.Notices {
		got = append(got, fmt.Sprint(n.Action, " ", n.Cause.Stored.Second()))
	}
	if want := []string{"file.soft_deleted 1", "file.restored 3", "file.soft_deleted 5", "file.restore_refused 4"}; !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
}

func TestSecondPassOnlyForAnEarlyPurge(t *testing.T) {
	deletion := fact(deleted, 0, func(f *store.Fact) {
		f.Safety, f.Grace = 10*time.Second, grace(0)
		f.Artifacts = []store.Artifact{{Role: store.Derivative, Place: store.Place{Bucket: "b", Key: "t/f/", Prefix: true}}}
	})
	for claimed, want := range map[int]int{9: 1, 10: 0} {
		s := Of(store.Ref{Kind: store.File}, store.Record{Facts: []store.Fact{deletion},
			Purges: []store.Purge{{Part: "main", ClaimedAt: at(claimed), FinishedAt: at(claimed)}}}, Scopes{})
		if len(s.Cleanups) != want || want == 1 && !s.Cleanups[0].Deadline.Equal(at(10)) {
			t.Errorf("claimed at second %d: %+v", claimed, s.Cleanups)
		}
	}
}

func TestNextLifeCancelsTheSecondPassAndRefusesAnEarlierRestore(t *testing.T) {
	deletion := fact(deleted, 0, func(f *store.Fact) {
		f.Safety = time.Hour
		f.Artifacts = []store.Artifact{{Role: store.Derivative, Place: store.Place{Bucket: "b", Key: "t/f/", Prefix: true}}}
	})
	s := Of(store.Ref{Kind: store.File}, store.Record{Facts: []store.Fact{deletion, fact(restored, 2), fact(events.SubjectFileCreated, 3)},
		Purges: []store.Purge{{Part: "main", ClaimedAt: at(1), FinishedAt: at(1)}}}, Scopes{})
	if s.Status != store.Active || len(s.Cleanups) != 0 || len(s.Notices) != 1 || s.Notices[0].Reason != refusedLate {
		t.Fatalf("%+v", s)
	}
}
