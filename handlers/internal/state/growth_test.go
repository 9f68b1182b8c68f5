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

func TestExcerptsReadLikeTheWholeLife(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	passes := 0
	for range 3600 {
		s := randomStory(r, oneOf(r, kindsWithLives...))
		if s.ref.Kind == store.File {
			continue // a file's late passes need no excerpt
		}
		read := func(facts []*store.Fact) reading { return readKind(s.ref, facts, nil, s.scopes) }
		for _, l := range splitLives(s.ref.Kind, inOrder(s.record.Facts), s.record.Purges) {
			whole := read(l.facts)
			main := Cleanup{Plan: whole.plan}
			var want []Cleanup
			for _, f := range l.late {
				facts := slices.SortedFunc(slices.Values(append(slices.Clone(l.facts), f)), compareFacts)
				if c, ok := latePass(main, f, read(facts).plan); ok {
					want = append(want, c)
				}
			}
			passes += len(want)
			if got := latePasses(main, l, whole, read); !reflect.DeepEqual(got, want) {
				t.Fatalf("%s\n got %+v\nwant %+v", s.ref.Kind, got, want)
			}
		}
	}
	if passes < 1000 {
		t.Fatalf("the stories had only %d late passes", passes)
	}
}

func TestADeletionEndsAtTheFirstWindowThatHoldsIt(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		var windows []window
		for _, f := range inOrder(storyFacts(r, 6, restored)) {
			windows = append(windows, window{from: at(r.IntN(12)), until: at(r.IntN(12)), end: f})
		}
		var got, want []span
		for _, d := range inOrder(storyFacts(r, 10, deleted)) {
			s := span{deletion: d}
			got = append(got, s)
			for _, w := range windows {
				if !d.Erase && !d.Stored.Before(w.from) && !d.Stored.After(w.until) {
					s.endAt(w.end)
				}
			}
			want = append(want, s)
		}
		endWithin(windows, got, func(d *store.Fact) (time.Time, bool) { return d.Stored, !d.Erase })
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func withKey(role store.Role, key string) func(*store.Fact) {
	return func(f *store.Fact) {
		f.Artifacts = []store.Artifact{{Role: role, Place: store.Place{Bucket: "b", Key: key}}}
	}
}

func TestAnObjectSupersededAgainGetsItsOwnGraceUnlessItIsGone(t *testing.T) {
	kept := []events.Kept{{Bucket: "b", Key: "t/k", Reason: "rewritten"}}
	for name, c := range map[string]struct {
		kind    store.Kind
		purge   store.Purge
		newLife bool
	}{
		"the purge is under way":        {store.Object, store.Purge{}, true},
		"the purge finished afterwards": {store.Object, store.Purge{FinishedAt: at(21)}, true},
		"the purge kept something":      {store.Object, store.Purge{FinishedAt: at(19), Kept: kept}, true},
		"the purge had deleted it all":  {store.Object, store.Purge{FinishedAt: at(19)}, false},
		"a file is not an object":       {store.File, store.Purge{}, false},
	} {
		subject := map[store.Kind]string{store.Object: events.SubjectObjectSuperseded, store.File: deleted}[c.kind]
		first := fact(subject, 1, withKey(store.Primary, "t/k"))
		again := fact(subject, 5, withKey(store.Primary, "t/k"))
		again.Seen = at(20)
		c.purge.Part = "main"
		c.purge.ClaimedAt = at(10)
		record := store.Record{Facts: []store.Fact{first, again}, Purges: store.Purges{c.purge}}
		s := Of(store.Ref{Tenant: "t", Kind: c.kind}, record, Scopes{})
		waits := slices.ContainsFunc(s.Cleanups, func(c Cleanup) bool {
			return c.Part != "main" && c.Deadline.Equal(at(105))
		})
		protects := slices.Contains(s.Protects, first.Artifacts[0].Name())
		if waits != c.newLife || protects != c.newLife {
			t.Errorf("%s: has its own grace: %t, protects its key: %t; want %t", name, waits, protects, c.newLife)
		}
	}
}

func TestAnItemHasRoomUpToEachLimit(t *testing.T) {
	for limit, c := range map[string]struct {
		fits int
		each store.Fact
	}{
		"25000 events":     {25_000, store.Fact{}},
		"100000 artifacts": {10, store.Fact{Artifacts: make([]store.Artifact, 10_000)}},
		"8 MiB":            {8, store.Fact{Reason: strings.Repeat("x", 1<<20)}},
	} {
		recorder := NewRecorder(&store.Record{})
		f := c.each
		f.Subject = deleted
		for i := range c.fits {
			f.Hash = fmt.Sprint(i)
			if err := recorder.CheckRoom(f); err != nil {
				t.Fatalf("%s: event %d: %v", limit, i, err)
			}
			recorder.Add(f)
		}
		if err := recorder.CheckRoom(f); err != nil {
			t.Errorf("%s: a repeat: %v", limit, err)
		}
		f.Hash = "one more"
		if err := recorder.CheckRoom(f); err == nil || !strings.Contains(err.Error(), limit) {
			t.Errorf("%s: one more gave %v", limit, err)
		}
		for _, f.Subject = range []string{restored, events.SubjectProjectRestored, events.SubjectTenantRestored,
			events.SubjectSnapshotRestored, events.SubjectDeletionsUndone,
			events.SubjectHoldPlaced, events.SubjectHoldReleased} {
			if err := recorder.CheckRoom(f); err != nil {
				t.Errorf("%s: %s: %v", limit, f.Subject, err)
			}
		}
	}
}

// series makes n facts, a second apart, that take the subjects in turn. Each transcode has an output of its own.
func series(n int, subjects ...string) []store.Fact {
	facts := make([]store.Fact, n)
	for i := range facts {
		facts[i] = fact(subjects[i%len(subjects)], i)
		facts[i].StartedAt = at(i - n/2)
		facts[i].TakenAt = at(i - n/2)
		if facts[i].Subject == events.SubjectTranscodeCompleted {
			withKey(store.Derivative, fmt.Sprint("t/", i))(&facts[i])
		}
	}
	return facts
}

// BenchmarkGrowth reports how much dearer ten times the events are. About 13 is n log n, and 100 is quadratic.
func BenchmarkGrowth(b *testing.B) {
	file := store.Ref{Tenant: "t", Kind: store.File}
	of := func(record store.Record, scopes Scopes) func() { return func() { Of(file, record, scopes) } }
	for name, prepare := range map[string]func(n int) func(){
		"deletions and restores": func(n int) func() {
			return of(store.Record{Facts: series(n, deleted, restored)}, Scopes{})
		},
		"transcodes before the purge": func(n int) func() {
			return of(store.Record{Facts: series(n, events.SubjectTranscodeCompleted)}, Scopes{})
		},
		"transcodes around the purge": func(n int) func() {
			record := store.Record{Facts: series(n, events.SubjectTranscodeCompleted)}
			record.Purges = store.Purges{{Part: "main", ClaimedAt: at(n / 2), FinishedAt: at(n / 2)}}
			for _, f := range record.Facts[n/2+1:] {
				record.Purges = append(record.Purges, store.Purge{Part: "late/" + f.Hash, FinishedAt: f.Seen})
			}
			return of(record, Scopes{})
		},
		"lives": func(n int) func() {
			record := store.Record{Facts: series(n, deleted)}
			for i := range n {
				record.Purges = append(record.Purges, store.Purge{Part: fmt.Sprint("main@", i), ClaimedAt: at(i)})
			}
			return of(record, Scopes{})
		},
		"expedited lives": func(n int) func() {
			var record store.Record
			for i, d := range series(n, deleted) {
				record.Facts = append(record.Facts, d, expedite(i, d))
				record.Purges = append(record.Purges, store.Purge{Part: fmt.Sprint("main@", i), ClaimedAt: at(i)})
			}
			return of(record, Scopes{})
		},
		"deletions and abandons": func(n int) func() {
			return of(store.Record{Facts: series(n, events.SubjectCleanupAbandoned, deleted)}, Scopes{})
		},
		"undos and rollbacks": func(n int) func() {
			return of(store.Record{Facts: series(n, deleted)}, Scopes{
				Facts:    map[store.Ref][]store.Fact{{Tenant: "t", Kind: store.Tenant}: series(n, events.SubjectDeletionsUndone)},
				Restores: map[string][]store.Fact{"t": series(n, events.SubjectSnapshotRestored)},
			})
		},
		"holds": func(n int) func() {
			record := store.Record{Facts: series(n, events.SubjectHoldPlaced, events.SubjectHoldReleased)}
			return func() { Holds(file, record) }
		},
		"recording": func(n int) func() {
			facts := series(n, deleted)
			return func() {
				recorder := NewRecorder(&store.Record{})
				for _, f := range facts {
					recorder.Add(f)
				}
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			small := prepare(2_000)
			large := prepare(20_000)
			var smallTime, largeTime time.Duration
			for b.Loop() {
				smallTime += timed(small)
				largeTime += timed(large)
			}
			b.ReportMetric(float64(largeTime)/float64(smallTime), "x-for-10x")
		})
	}
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}
