package guard

import (
	"errors"
	"testing"
	"time"

	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

var (
	now     = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	primary = store.Place{Bucket: "b", Key: "t/a"}
	thumb   = store.Place{Bucket: "b", Key: "t/a.thumb"}
	staging = store.Place{Bucket: "b", Key: "t/tmp"}
)

// free is a case that no guard stops: its deadline passed a minute ago.
func free() Case {
	return sighted(Case{Now: now, Settings: Settings{PurgeEnabled: true}, Intake: &Intake{At: now},
		Cleanup: &store.Cleanup{Tenant: "t", Deadline: now.Add(-time.Minute), Plan: store.Plan{
			Kind: store.File, Pass: store.Main, FileID: "f", ProjectID: "p", Cutoff: now.Add(-time.Hour), Quiet: time.Hour,
			Artifacts: []store.Artifact{{Place: primary, Role: store.Primary}, {Place: thumb, Role: store.Derivative}, {Place: staging, Role: store.Staging}}}}})
}

// sighted gives a case complete evidence: every key is there, old, and vouched for.
func sighted(c Case) Case {
	c.Evidence = &Evidence{Referrers: map[store.Place]Referrer{}, Vouched: map[store.Place]bool{}}
	for i, a := range c.Cleanup.Plan.Artifacts {
		c.Evidence.Sightings = append(c.Evidence.Sightings, Sighting{Artifact: a, Index: i, At: now})
		c.Evidence.Vouched[a.Place] = true
		if !a.Prefix && a.Role != store.Multipart {
			c.holds(i, old(a.Key))
		}
	}
	return c
}

// old is an object that was written long before any deletion.
func old(key string) blob.Object { return written(key, now.Add(-24*time.Hour)) }

func written(key string, at time.Time) blob.Object {
	return blob.Object{Key: key, Size: 1, ETag: "etag", Modified: at, Resolution: time.Millisecond}
}

// holds says what storage has at one of the artifacts.
func (c *Case) holds(index int, objects ...blob.Object) {
	s := &c.Evidence.Sightings[index]
	s.Objects, s.Written, s.Newest = objects, Span{}, blob.Object{}
	s.NoteWrites(objects...)
	for _, o := range objects {
		c.Evidence.Vouched[s.PlaceOf(o)] = true
	}
}

// plans replaces the artifacts, and the evidence with them.
func (c *Case) plans(artifacts ...store.Artifact) {
	c.Cleanup.Plan.Artifacts = artifacts
	*c = sighted(*c)
}

// side is one side of a guard's boundary. An empty reason means no wait.
type side struct {
	name, reason string
	change       func(*Case)
}

func check(t *testing.T, sides []side) {
	t.Helper()
	for _, s := range sides {
		c := free()
		s.change(&c)
		got := ""
		if waits := Decide(c).Waits; len(waits) > 0 {
			got = waits[0].Reason
		}
		if got != s.reason {
			t.Errorf("%s: waits for %q, want %q", s.name, got, s.reason)
		}
	}
}

func TestWaits(t *testing.T) {
	leftover := func(referenced store.Place) func(*Case) {
		return func(c *Case) {
			c.Cleanup.Plan.Pass, c.Cleanup.Plan.Artifacts = store.Leftover, c.Cleanup.Plan.Artifacts[:2]
			*c = sighted(*c)
			c.Evidence.Referrers[referenced] = Referrer{ItemID: 1}
		}
	}
	upload := func(role store.Role, at time.Time) func(*Case) {
		return func(c *Case) {
			c.Cleanup.Plan.Kind, c.Cleanup.Plan.Cutoff = store.Upload, now.Add(-2*time.Hour)
			c.plans(store.Artifact{Place: staging, Role: role})
			c.holds(0, written(staging.Key, at))
		}
	}
	check(t, []side{
		{"at the deadline", "", func(c *Case) { c.Cleanup.Deadline = now }},
		{"just before it", Grace, func(c *Case) { c.Cleanup.Deadline = now.Add(time.Microsecond) }},
		{"no key known", Unregistered, func(c *Case) { c.Cleanup.Plan.Unregistered = true }},
		{"intake has work left", IntakeBehind, func(c *Case) { c.Intake.Behind = "a restore" }},
		{"a look just under 5 s old", "", func(c *Case) { c.Intake.At = now.Add(-5*time.Second + 1) }},
		{"a look 5 s old", IntakeBehind, func(c *Case) { c.Intake.At = now.Add(-5 * time.Second) }},
		{"a look from before the deadline", IntakeBehind, func(c *Case) { c.Cleanup.Deadline, c.Intake.At = now, now.Add(-1) }},
		{"purging is off", Paused, func(c *Case) { c.PurgeEnabled = false }},
		{"a part as old as the window", "", upload(store.Multipart, now.Add(-time.Hour))},
		{"a newer part", Grace, upload(store.Multipart, now.Add(-time.Hour+1))},
		{"a staging object as old as the window", "", upload(store.Staging, now.Add(-time.Hour))},
		{"a newer one", Grace, upload(store.Staging, now.Add(-time.Hour+1))},
		{"one from before the upload was given up", "", func(c *Case) {
			upload(store.Staging, now.Add(-time.Minute))(c)
			c.Cleanup.Plan.Cutoff = now.Add(-time.Minute)
		}},
		{"a swept upload that is reported as open", Grace, func(c *Case) {
			upload(store.Multipart, now.Add(-time.Hour))(c)
			c.Evidence.Referrers[staging] = Referrer{Uploading: true}
		}},
		{"a position that is not reached", IntakeBehind, func(c *Case) { c.Evidence.Behind = "a deletion" }},
		{"storage failed", StorageError, func(c *Case) { c.Evidence.Err = errors.New("503") }},
		{"a leftover with something free", "", leftover(thumb)},
		{"a leftover with nothing free", Referenced, leftover(primary)},
		{"the same, once it is claimed", "", func(c *Case) {
			leftover(primary)(c)
			c.Cleanup.Progress.ClaimedAt = now
		}},
	})
}

func TestRetriesBackOffAndHonourRetryAfter(t *testing.T) {
	for _, c := range []struct {
		attempts int
		err      error
		least    time.Duration
	}{
		{0, errors.New("x"), time.Second},
		{3, errors.New("x"), 8 * time.Second},
		{1000, errors.New("x"), 5 * time.Minute},
		{0, &blob.Error{RetryAfter: 40 * time.Second}, 40 * time.Second},
	} {
		if got := Failed(&store.Cleanup{ID: 9, Attempts: c.attempts}, now, c.err).Until.Sub(now); got < c.least || got > c.least*5/4 {
			t.Errorf("attempt %d waits %v, want %v and up to a quarter more", c.attempts, got, c.least)
		}
	}
}
