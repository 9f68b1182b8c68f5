package guard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

var folder = store.Place{Bucket: "b", Key: "t/f/", Prefix: true}

func key(name string) store.Place { return store.Place{Bucket: "b", Key: name} }

func as(role store.Role, p store.Place) store.Artifact { return store.Artifact{Place: p, Role: role} }

// said puts a decision's verdicts in words, such as "t/a delete if etag, t/b referenced".
func said(d Decision) string {
	var all []string
	for _, v := range d.Verdicts {
		text := strings.TrimSuffix(v.Target.Key+"@"+v.Target.VersionID, "@") + " " +
			map[Action]string{Later: "later", Keep: v.Reason, Delete: "delete", Abort: "abort", Absent: "absent"}[v.Action]
		if v.Action == Delete && v.Target.ETag != "" {
			text += " if " + v.Target.ETag
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

// verdicts is one case and what must be said of its keys.
type verdicts struct {
	name, want string
	change     func(*Case)
}

func checkVerdicts(t *testing.T, all []verdicts) {
	t.Helper()
	for _, v := range all {
		c := free()
		v.change(&c)
		if got := said(Decide(c)); got != v.want {
			t.Errorf("%s:\n got %s\nwant %s", v.name, got, v.want)
		}
	}
}

func TestSingleKeys(t *testing.T) {
	const goes = "t/a delete if etag, t/a.thumb delete, t/tmp delete"
	const reused = "t/a rewritten, t/a.thumb rewritten, t/tmp rewritten"
	const named = "t/a referenced, t/a.thumb referenced, t/tmp delete"
	writtenAt := func(offset, resolution time.Duration) func(*Case) {
		return func(c *Case) {
			c.Cleanup.Plan.Cutoff = c.Cleanup.Plan.Cutoff.Add(500 * time.Millisecond)
			c.holds(0, blob.Object{Key: "t/a", ETag: "etag", Modified: c.Cleanup.Plan.Cutoff.Add(offset), Resolution: resolution})
		}
	}
	namedBy := func(p store.Place, who Referrer) func(*Case) { return func(c *Case) { c.Evidence.Referrers[p] = who } }
	checkVerdicts(t, []verdicts{
		{"written at the deletion", goes, writtenAt(0, time.Millisecond)},
		{"a millisecond later", reused, writtenAt(time.Millisecond, time.Millisecond)},
		{"the second before", goes, writtenAt(-1500*time.Millisecond, time.Second)},
		{"some time in the same second", reused, writtenAt(-500*time.Millisecond, time.Second)},
		{"unique keys are not timed", "t/a delete, t/a.thumb delete, t/tmp delete", func(c *Case) {
			writtenAt(time.Hour, time.Second)(c)
			c.Evidence.Sightings[0].UniqueKeys = true
		}},
		{"another file", named, namedBy(primary, Referrer{ItemID: 1})},
		{"a pin", named, namedBy(primary, Referrer{Pinned: true})},
		{"a query", named, namedBy(primary, Referrer{Queried: true})},
		{"another purge", named, namedBy(primary, Referrer{Purging: true})},
		{"a derivative alone", "t/a delete if etag, t/a.thumb referenced, t/tmp delete", namedBy(thumb, Referrer{ItemID: 1})},
		{"rewritten and referenced", "t/a referenced, t/a.thumb referenced, t/tmp referenced", func(c *Case) {
			writtenAt(time.Hour, time.Second)(c)
			namedBy(primary, Referrer{ItemID: 1})(c)
		}},
		{"in use since the deadline", named, func(c *Case) { c.Cleanup.Progress.Used = []store.Place{primary} }},
		{"absent", "t/a absent, t/a.thumb delete, t/tmp delete", func(c *Case) { c.holds(0) }},
		{"storage not asked", "t/a later, t/a.thumb later, t/tmp later", func(c *Case) { c.Evidence.Sightings[0].At = time.Time{} }},
		{"the primary not vouched for", "t/a later, t/a.thumb later, t/tmp later", func(c *Case) { delete(c.Evidence.Vouched, primary) }},
		{"the primary not in the evidence", "t/a.thumb later, t/tmp later", func(c *Case) { c.Evidence.Sightings = c.Evidence.Sightings[1:] }},
		{"a derivative not vouched for", "t/a delete if etag, t/a.thumb later, t/tmp delete", func(c *Case) { delete(c.Evidence.Vouched, thumb) }},
		{"a wait", "t/a later, t/a.thumb later, t/tmp later", func(c *Case) { c.PurgeEnabled = false }},
		{"what is done", "t/a delete if etag, t/tmp delete", func(c *Case) { c.Cleanup.Progress.Done.Add(1) }},
		{"kept in an earlier round", "t/a.thumb rewritten, t/tmp rewritten", func(c *Case) {
			c.Cleanup.Progress.Done.Add(0)
			c.Cleanup.Progress.Kept = []events.Kept{{Bucket: "b", Key: "t/a", Reason: Rewritten}}
		}},
		{"a former primary in use again", "t/a.thumb rewritten", func(c *Case) {
			c.plans(as(store.Witness, primary), as(store.Derivative, thumb))
			c.holds(0, written("t/a", now))
		}},
		{"a source", "t/a referenced", func(c *Case) { c.plans(as(store.Source, primary), as(store.Output, primary)) }},
		{"a leftover's derivative is timed", "t/a.thumb rewritten", func(c *Case) {
			c.Cleanup.Plan.Pass = store.Leftover
			c.plans(as(store.Derivative, thumb))
			c.holds(0, written("t/a.thumb", now))
		}},
	})
}

func TestUploads(t *testing.T) {
	upload := func(more func(*Case)) func(*Case) {
		return func(c *Case) {
			c.Cleanup.Plan.Kind = store.Upload
			c.plans(as(store.Multipart, primary), as(store.Source, primary), as(store.Staging, staging))
			more(c)
		}
	}
	checkVerdicts(t, []verdicts{
		{"quiet", "t/a abort, t/tmp delete if etag", upload(func(*Case) {})},
		{"its target is a live file", "t/a abort, t/tmp delete if etag", upload(func(c *Case) { c.Evidence.Referrers[primary] = Referrer{ItemID: 1} })},
		{"its parts not asked about", "t/a later, t/tmp delete if etag", upload(func(c *Case) { c.Evidence.Sightings[0].At = time.Time{} })},
		{"events are unread", "t/a later, t/tmp delete if etag", upload(func(c *Case) { delete(c.Evidence.Vouched, primary) })},
		{"its staging key is written", "t/a later, t/tmp later", upload(func(c *Case) { c.holds(2, written("t/tmp", now)) })},
	})
}

func TestPrefixes(t *testing.T) {
	cutoff := free().Cleanup.Plan.Cutoff
	listing := func(role store.Role, second blob.Object, more ...func(*Case)) func(*Case) {
		return func(c *Case) {
			c.plans(as(role, folder))
			c.holds(0, old("t/f/1"), second)
			for _, change := range more {
				change(c)
			}
		}
	}
	leftover := func(c *Case) { c.Cleanup.Plan.Pass = store.Leftover }
	claimed := now.Add(-time.Minute + 200*time.Millisecond)
	tenant := func(c *Case) { c.Cleanup.Plan.Kind, c.Cleanup.Progress.ClaimedAt = store.Tenant, claimed }
	toTheSecond := blob.Object{Key: "t/f/2", Modified: claimed.Truncate(time.Second), Resolution: time.Second}
	started := func(at time.Time) func(*Case) { return func(c *Case) { c.Cleanup.Plan.StartedAt = at } }
	const timed = "t/f/1 delete if etag, t/f/2 delete if etag"
	checkVerdicts(t, []verdicts{
		{"a file's", "t/f/1 delete, t/f/2 delete", listing(store.Derivative, old("t/f/2"))},
		{"one key referenced", "t/f/1 delete, t/f/2 referenced", listing(store.Derivative, old("t/f/2"),
			func(c *Case) { c.Evidence.Referrers[key("t/f/2")] = Referrer{Queried: true} })},
		{"one key referenced in an earlier round", "t/f/1 delete, t/f/2 referenced", listing(store.Derivative, old("t/f/2"),
			func(c *Case) {
				c.Cleanup.Progress.KeptInside = []events.Kept{{Bucket: "b", Key: "t/f/2", Reason: Referenced}}
			})},
		{"one key not vouched for", "t/f/1 delete, t/f/2 later", listing(store.Derivative, old("t/f/2"),
			func(c *Case) { delete(c.Evidence.Vouched, key("t/f/2")) })},
		{"the folder referenced", "t/f/ referenced", listing(store.Derivative, old("t/f/2"),
			func(c *Case) { c.Evidence.Referrers[folder] = Referrer{ItemID: 1} })},
		{"a source under it", "t/f/1 delete if etag, t/f/2 referenced", listing(store.Output, old("t/f/2"),
			func(c *Case) {
				c.Cleanup.Plan.Artifacts = append(c.Cleanup.Plan.Artifacts, as(store.Source, key("t/f/2")))
			})},
		{"a key that goes in its own turn", "t/f/1 delete", listing(store.Derivative, old("t/f/2"),
			func(c *Case) {
				c.Cleanup.Plan.Artifacts = append(c.Cleanup.Plan.Artifacts, as(store.Output, key("t/f/2")))
			})},
		{"an output at the failure", timed, listing(store.Output, written("t/f/2", cutoff))},
		{"an output after it", "t/f/ rewritten", listing(store.Output, written("t/f/2", cutoff.Add(time.Millisecond)))},
		{"an output at the start", timed, listing(store.Output, old("t/f/2"), started(old("").Modified))},
		{"an output before it", "t/f/ rewritten", listing(store.Output, old("t/f/2"), started(old("").Modified.Add(time.Millisecond)))},
		{"a leftover at the deletion", timed, listing(store.Derivative, written("t/f/2", cutoff), leftover)},
		{"a leftover after it", "t/f/1 delete if etag, t/f/2 rewritten", listing(store.Derivative, written("t/f/2", cutoff.Add(time.Millisecond)), leftover)},
		{"a tenant at its claim", timed, listing(store.Derivative, written("t/f/2", claimed), tenant)},
		{"a tenant after it", "t/f/1 delete if etag, t/f/2 rewritten", listing(store.Derivative, written("t/f/2", claimed.Add(time.Millisecond)), tenant)},
		{"a tenant in that second", "t/f/1 delete if etag, t/f/2 rewritten", listing(store.Derivative, toTheSecond, tenant)},
	})
}

func TestErasureDeletesTheCurrentVersionLast(t *testing.T) {
	version := func(key string, n int, latest bool) blob.Object {
		o := old(key)
		o.VersionID, o.Latest = fmt.Sprint(n), latest
		return o
	}
	erasing := func(a store.Artifact, cutShort bool, versions ...blob.Object) func(*Case) {
		return func(c *Case) {
			c.plans(a)
			c.holds(0, versions...)
			c.Evidence.Sightings[0].Erasing, c.Evidence.Sightings[0].CutShort = true, cutShort
		}
	}
	file := as(store.Primary, primary)
	marker := blob.Object{Key: "t/a", VersionID: "m", Modified: now, DeleteMarker: true, Latest: true}
	newer := written("t/a", now)
	newer.VersionID = "n"
	checkVerdicts(t, []verdicts{
		{"alone", "t/a@2 delete", erasing(file, false, version("t/a", 2, true))},
		{"above an older one", "t/a@2 later, t/a@1 delete", erasing(file, false, version("t/a", 2, true), version("t/a", 1, false))},
		{"listed out of order", "t/a@1 delete, t/a@2 later", erasing(file, false, version("t/a", 1, false), version("t/a", 2, true))},
		{"at the end of a page", "t/a@2 later", erasing(file, true, version("t/a", 2, true))},
		{"a marker", "t/a@m later, t/a@1 delete", erasing(file, false, marker, version("t/a", 1, false))},
		{"a newer version behind a marker", "t/a rewritten", erasing(file, false, marker, newer, version("t/a", 1, false))},
		{"each key of a prefix", "t/f/x@1 delete, t/f/y@2 later, t/f/y@1 delete",
			erasing(as(store.Derivative, folder), false, version("t/f/x", 1, true), version("t/f/y", 2, true), version("t/f/y", 1, false))},
		{"above one that stays", "t/f/x@2 rewritten, t/f/x@n rewritten", func(c *Case) {
			newer.Key = "t/f/x"
			c.Cleanup.Plan.Pass = store.Leftover
			erasing(as(store.Derivative, folder), false, version("t/f/x", 2, true), newer)(c)
		}},
	})
}

func TestEvidenceIsFreshForFiveSeconds(t *testing.T) {
	if !Fresh(now, now.Add(5*time.Second-1)) || Fresh(now, now.Add(5*time.Second)) {
		t.Error("the boundary is not at 5 s")
	}
}

func TestUseMovesALeftoversDeadline(t *testing.T) {
	c := free()
	c.Cleanup.Plan.Pass = store.Leftover
	first := c.Cleanup.Deadline
	for step, s := range []struct {
		who  Referrer
		want time.Time
	}{
		{Referrer{ItemID: 1}, first},
		{Referrer{Queried: true}, now.Add(time.Hour)},
		{Referrer{}, now.Add(2 * time.Hour)},
		{Referrer{}, now.Add(2 * time.Hour)},
	} {
		c.Evidence.Referrers[primary] = s.who
		FollowUse(c.Cleanup, c.Evidence, now.Add(time.Duration(step)*time.Hour))
		if !c.Cleanup.Deadline.Equal(s.want) {
			t.Errorf("step %d: the deadline is %v, want %v", step, c.Cleanup.Deadline, s.want)
		}
	}
}
