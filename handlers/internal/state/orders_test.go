package state

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

func ofKey(f *store.Fact) {
	f.Artifacts = []store.Artifact{{Place: store.Place{Bucket: "b", Key: "t/a"}, Role: store.Primary}}
}

func expedite(stored int, deletion store.Fact, changes ...func(*store.Fact)) store.Fact {
	f := fact(events.SubjectCleanupExpedited, stored, changes...)
	f.Deletion = deletion.Hash
	return f
}

func writtenBefore(second int) func(*store.Fact) {
	return func(f *store.Fact) { f.WrittenBefore = at(second) }
}

// open puts the wanted cleanups and what is kept in words, with times in seconds.
func open(s State) string {
	var all []string
	for _, c := range s.Cleanups {
		text := fmt.Sprintf("%s at %.0f", c.Part, c.Deadline.Sub(epoch).Seconds())
		if c.Plan.Pass == store.Retry {
			text += fmt.Sprintf(" until %.0f", c.Plan.Cutoff.Sub(epoch).Seconds())
		}
		all = append(all, text)
	}
	for _, k := range s.Kept {
		all = append(all, k.Key+" "+k.Reason)
	}
	return strings.Join(all, ", ")
}

func TestOrdersOnAnOpenLife(t *testing.T) {
	first, second := fact(deleted, 1, ofKey), fact(deleted, 4, ofKey)
	withID := func(f *store.Fact) { f.EventID = "e" }
	byID := store.Fact{Hash: "e"}
	least := func(f *store.Fact) { f.MinGrace = 30 * time.Second }
	abandon := fact(events.SubjectCleanupAbandoned, 3)
	for name, c := range map[string]struct {
		facts []store.Fact
		want  string
	}{
		"expedited":                   {[]store.Fact{first, expedite(5, first)}, "main at 5"},
		"twice":                       {[]store.Fact{first, expedite(5, first), expedite(9, first)}, "main at 5"},
		"never later":                 {[]store.Fact{first, expedite(500, first)}, "main at 101"},
		"not below min_grace":         {[]store.Fact{first, expedite(5, first, least)}, "main at 31"},
		"nor the deletion's own":      {[]store.Fact{fact(deleted, 1, ofKey, least), expedite(5, first)}, "main at 31"},
		"with no deletion":            {[]store.Fact{fact(events.SubjectFileCreated, 1, ofKey), expedite(5, first)}, ""},
		"after a restore":             {[]store.Fact{first, fact(restored, 2), expedite(5, first)}, ""},
		"deleted anew":                {[]store.Fact{first, fact(restored, 2), second, expedite(5, first)}, "main at 104"},
		"one of two deletions":        {[]store.Fact{first, second, expedite(5, first)}, "main at 101"},
		"both":                        {[]store.Fact{first, second, expedite(5, first), expedite(6, second)}, "main at 6"},
		"registered after the order":  {[]store.Fact{first, expedite(5, first), fact(events.SubjectFileCreated, 6, ofKey)}, "main at 101"},
		"registered before the order": {[]store.Fact{first, expedite(5, first), fact(events.SubjectFileCreated, 4, ofKey)}, "main at 5"},
		"by the event's id":           {[]store.Fact{fact(deleted, 5, ofKey, withID), expedite(5, byID)}, "main at 5"},
		"an id that is used again":    {[]store.Fact{fact(deleted, 6, ofKey, withID), expedite(5, byID)}, "main at 106"},
		"abandoned":                   {[]store.Fact{first, abandon}, "t/a abandoned"},
		"abandoned and restored":      {[]store.Fact{first, abandon, fact(restored, 4)}, ""},
		"abandoned and deleted again": {[]store.Fact{first, abandon, second}, "main at 101"},
	} {
		if got := open(stateOf(store.File, c.facts...)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOrdersOnAClosedLife(t *testing.T) {
	d := fact(deleted, 1, ofKey)
	kept := []events.Kept{{Bucket: "b", Key: "t/a", Reason: rewritten}}
	main := store.Purge{Part: "main", ClaimedAt: at(101), FinishedAt: at(102), Kept: kept}
	again := expedite(200, d, writtenBefore(150))
	retried := store.Purge{Part: "retry/main", ClaimedAt: at(201), FinishedAt: at(202)}
	abandonRetry := fact(events.SubjectCleanupAbandoned, 250, func(f *store.Fact) { f.Part = retried.Part })
	keptAgain := retried
	keptAgain.Kept = kept
	for name, c := range map[string]struct {
		facts  []store.Fact
		purges store.Purges
		want   string
	}{
		"no time is given":          {[]store.Fact{expedite(200, d)}, store.Purges{main}, "t/a rewritten"},
		"a retry":                   {[]store.Fact{again}, store.Purges{main}, "retry/main at 200 until 150, t/a rewritten"},
		"no later than the cut-off": {[]store.Fact{expedite(200, d, writtenBefore(1))}, store.Purges{main}, "t/a rewritten"},
		"a time in the future":      {[]store.Fact{expedite(200, d, writtenBefore(999))}, store.Purges{main}, "retry/main at 200 until 200, t/a rewritten"},
		"it has finished":           {[]store.Fact{again}, store.Purges{main, retried}, ""},
		"it kept the key too":       {[]store.Fact{again}, store.Purges{main, keptAgain}, "t/a rewritten"},
		"and gets a later time": {[]store.Fact{again, expedite(300, d, writtenBefore(250))}, store.Purges{main, keptAgain},
			"retry/retry/main at 300 until 250, t/a rewritten"},
		"a restore that came too late": {[]store.Fact{again, fact(restored, 150)}, store.Purges{main}, "t/a rewritten"},
		"registered again":             {[]store.Fact{again, fact(events.SubjectFileCreated, 50, ofKey)}, store.Purges{main}, "t/a rewritten"},
		"registered again, and a late deletion is in its grace": {[]store.Fact{again, fact(events.SubjectFileCreated, 50, ofKey),
			fact(deleted, 190, ofKey, func(f *store.Fact) { f.Stated = at(100) })}, store.Purges{main}, "t/a rewritten"},
		"registered again, and that deletion is named": {[]store.Fact{fact(events.SubjectFileCreated, 2, ofKey), fact(deleted, 3, ofKey),
			expedite(200, fact(deleted, 3), writtenBefore(150))}, store.Purges{main}, "retry/main at 200 until 150, t/a rewritten"},
		"the retry is abandoned": {[]store.Fact{again, abandonRetry, expedite(300, d)}, store.Purges{main}, "t/a abandoned"},
		"and asked for again": {[]store.Fact{again, abandonRetry, expedite(300, d, writtenBefore(150))}, store.Purges{main},
			"retry/main at 300 until 150, t/a rewritten"},
		"abandoned, and the id's next life is purged": {[]store.Fact{fact(events.SubjectCleanupAbandoned, 200),
			fact(deleted, 300, withKey(store.Primary, "t/b"))},
			store.Purges{{Part: "main", ClaimedAt: at(101)}, {Part: "main@1", ClaimedAt: at(400), FinishedAt: at(401)}}, "t/a abandoned"},
		"abandoned half way": {[]store.Fact{fact(events.SubjectCleanupAbandoned, 200)}, store.Purges{{Part: "main", ClaimedAt: at(101)}},
			"t/a abandoned"},
		"abandoned after it finished": {[]store.Fact{fact(events.SubjectCleanupAbandoned, 200)}, store.Purges{main}, "t/a rewritten"},
	} {
		record := store.Record{Facts: append(c.facts, d), Purges: c.purges}
		s := Of(store.Ref{Tenant: "t", Kind: store.File, Name: "f"}, record, Scopes{})
		if got := open(s); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		readsPurged := s.Status == store.Purged || !s.PurgedAt.IsZero()
		if len(s.Abandoned) > 0 && (IsMain(s.Abandoned[0].Part) && readsPurged || !s.Remains) {
			t.Errorf("%s: it reads as gone: %+v", name, s.Summary)
		}
	}
}

func TestDeletingAScopeDoesNotWakeARetryOfAFileThatWasRegisteredAgain(t *testing.T) {
	d := fact(deleted, 1, ofKey)
	record := store.Record{
		Facts: []store.Fact{d, fact(events.SubjectFileCreated, 50, ofKey), expedite(200, d, writtenBefore(150))},
		Purges: store.Purges{{Part: "main", ClaimedAt: at(101), FinishedAt: at(102),
			Kept: []events.Kept{{Bucket: "b", Key: "t/a", Reason: rewritten}}}},
	}
	scopes := Scopes{Facts: map[store.Ref][]store.Fact{{Tenant: "t", Kind: store.Tenant}: {fact(events.SubjectTenantDeleted, 900)}}}
	if got := open(Of(store.Ref{Tenant: "t", Kind: store.File, Name: "f"}, record, scopes)); got != "t/a rewritten" {
		t.Errorf("the tenant can still be restored, but got %q", got)
	}
}

func TestAnAbandonSparesAnUploadThatStartsLater(t *testing.T) {
	for second, want := range map[int]string{3: "t/part abandoned", 4: "main at 50"} {
		started := fact(events.SubjectUploadStarted, second, withKey(store.Staging, "t/part"))
		started.ExpiresAt = at(50)
		if got := open(stateOf(store.Upload, started, fact(events.SubjectCleanupAbandoned, 3))); got != want {
			t.Errorf("started at %d: got %q, want %q", second, got, want)
		}
	}
}

func TestAbandonedBytesThatHaveNoKeyMayRemain(t *testing.T) {
	abandon := fact(events.SubjectCleanupAbandoned, 3)
	parts := fact(events.SubjectUploadAbandoned, 1, withKey(store.Multipart, "t/a"))
	if s := stateOf(store.Upload, parts, abandon); !s.Versions {
		t.Errorf("nothing tells of an unfinished upload: %+v", s)
	}
	if s := stateOf(store.File, fact(deleted, 1), abandon); !s.Versions {
		t.Errorf("nothing tells of a file with no known key: %+v", s)
	}
	if s := stateOf(store.File, fact(deleted, 1, ofKey), abandon); s.Versions {
		t.Errorf("a key that is listed counts as unlisted: %+v", s)
	}
}

func TestAnExpeditedTenantsNameIsFreeSooner(t *testing.T) {
	d := fact(events.SubjectTenantDeleted, 1, func(f *store.Fact) { f.UploadSafety = 10 * time.Second })
	scopes := Scopes{Facts: map[store.Ref][]store.Fact{{Tenant: "t", Kind: store.Tenant}: {d, expedite(5, d)}}}
	for second, want := range map[int]store.Kind{15: "", 16: store.Tenant} {
		record := store.Record{Facts: []store.Fact{fact(events.SubjectFileCreated, second, ofKey)}}
		c := Of(store.Ref{Tenant: "t", Kind: store.File, Name: "f"}, record, scopes).Cleanups[0]
		if c.Plan.NameReused != want || want == "" && !c.Deadline.Equal(at(second+100)) {
			t.Errorf("registered at %d: %+v", second, c)
		}
	}
}

func restoreObject(stored int, object string) store.Fact {
	return fact(events.SubjectObjectRestored, stored, func(f *store.Fact) { f.Object = object })
}

func TestObjectRestored(t *testing.T) {
	for _, subject := range []string{events.SubjectObjectSuperseded, SweptObject} {
		for second, want := range map[int]string{1: "main at 102", 2: ""} {
			if got := open(stateOf(store.Object, fact(subject, 2, ofKey), restoreObject(second, "b/t/a"))); got != want {
				t.Errorf("%s restored at %d: got %q, want %q", subject, second, got, want)
			}
		}
	}
	moved := fact(events.SubjectFileCreated, 2, ofKey, func(f *store.Fact) { f.Artifacts[0].Key = "t/b" })
	for object, want := range map[string]int{"b/t/a": 2, "b/t/other": 1} {
		s := stateOf(store.File, fact(events.SubjectFileCreated, 1, ofKey), moved,
			fact(events.SubjectObjectSuperseded, 3, ofKey), restoreObject(4, object))
		if len(s.Protects) != want {
			t.Errorf("after restoring %s the file protects %d keys, want %d", object, len(s.Protects), want)
		}
	}
}

func TestOrdersCommuteAndOnlyShortenOrClose(t *testing.T) {
	r := rand.New(rand.NewPCG(13, 13))
	for range 300 {
		var facts []store.Fact
		for i := range 1 + r.IntN(3) {
			facts = append(facts, randomFact(r, []string{events.SubjectFileCreated, deleted, deleted, restored}, i))
		}
		without := stateOf(store.File, facts...)
		facts = append(facts, expedite(r.IntN(8), facts[r.IntN(len(facts))]))
		if r.IntN(3) == 0 {
			facts = append(facts, fact(events.SubjectCleanupAbandoned, r.IntN(8)))
		}
		want := stateOf(store.File, facts...)
		for i, c := range want.Cleanups {
			if !c.Plan.Equal(without.Cleanups[i].Plan) || c.Deadline.After(without.Cleanups[i].Deadline) {
				t.Fatalf("%+v\nchanged %+v\ninto %+v", facts, without.Cleanups[i], c)
			}
		}
		permutations(facts, 0, func() {
			if got := stateOf(store.File, facts...); open(got) != open(want) || got.Status != without.Status {
				t.Fatalf("%+v\n got %+v\nwant %+v", facts, got, want)
			}
		})
	}
}
