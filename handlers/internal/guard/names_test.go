package guard

import (
	"testing"
	"time"

	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

func TestAReusedNameWaitsEvenInItsGrace(t *testing.T) {
	freed := func(held string) func(*Case) {
		return func(c *Case) {
			c.Cleanup.Plan.FileID, c.Cleanup.Plan.FreedFrom = "", []string{"f"}
			c.Holds = []store.Hold{{Tenant: "t", ID: "h", FileID: held}}
		}
	}
	check(t, []side{
		{"the file's id", NameReused, func(c *Case) { c.Cleanup.Plan.NameReused = store.File }},
		{"its tenant's, in grace", NameReused, func(c *Case) {
			c.Cleanup.Plan.NameReused, c.Cleanup.Deadline = store.Tenant, now.Add(time.Hour)
		}},
		{"freed from a held file", Hold, freed("f")},
		{"freed from another", "", freed("g")},
	})
}

func TestAFormerKeyKeepsOnlyWhatCameWithIt(t *testing.T) {
	moved := now.Add(-2 * time.Hour)
	former := func(role store.Role, name string) store.Artifact {
		return store.Artifact{Place: key(name), Role: role, CutoffMicros: moved.UnixMicro()}
	}
	writtenAt := func(index int, at time.Time) func(*Case) {
		return func(c *Case) {
			c.plans(as(store.Primary, key("t/new")), as(store.Derivative, key("t/new.t")),
				former(store.Primary, "t/old"), former(store.Derivative, "t/old.t"))
			c.holds(index, written(c.Cleanup.Plan.Artifacts[index].Key, at))
		}
	}
	checkVerdicts(t, []verdicts{
		{"written at its cut-off", "t/new delete if etag, t/new.t delete, t/old delete if etag, t/old.t delete", writtenAt(2, moved)},
		{"after it", "t/new delete if etag, t/new.t delete, t/old rewritten, t/old.t rewritten", writtenAt(2, moved.Add(time.Millisecond))},
		{"the current key written", "t/new rewritten, t/new.t rewritten, t/old delete if etag, t/old.t rewritten", writtenAt(0, now)},
	})
}

func TestADerivativeThatWasWrittenAgain(t *testing.T) {
	cutoff := free().Cleanup.Plan.Cutoff
	superseded := func(p store.Place, at time.Time, unique bool) func(*Case) {
		return func(c *Case) {
			c.Cleanup.Plan.Kind = store.Object
			c.plans(as(store.Derivative, p))
			c.holds(0, written("t/f/1", at))
			c.Evidence.Sightings[0].UniqueKeys = unique
		}
	}
	underAFile := func(at time.Time) func(*Case) {
		return func(c *Case) {
			c.Cleanup.Plan.PrefixCutoff = cutoff.Add(time.Minute)
			c.plans(as(store.Derivative, folder))
			c.holds(0, written("t/f/1", at))
		}
	}
	after := cutoff.Add(time.Millisecond)
	checkVerdicts(t, []verdicts{
		{"an object's key, in time", "t/f/1 delete if etag", superseded(key("t/f/1"), cutoff, false)},
		{"after", "t/f/1 rewritten", superseded(key("t/f/1"), after, false)},
		{"with unique keys", "t/f/1 delete", superseded(key("t/f/1"), after, true)},
		{"under an object's prefix, in time", "t/f/1 delete if etag", superseded(folder, cutoff, false)},
		{"after", "t/f/1 rewritten", superseded(folder, after, false)},
		{"with unique keys", "t/f/1 delete", superseded(folder, after, true)},
		{"a transcoder's late segment", "t/f/1 delete if etag", underAFile(cutoff.Add(time.Minute))},
		{"later still", "t/f/1 rewritten", underAFile(after.Add(time.Minute))},
		{"in a tenant whose claim came late", "t/f/1 rewritten", func(c *Case) {
			underAFile(after.Add(time.Minute))(c)
			c.Cleanup.Plan.Kind, c.Cleanup.Progress.ClaimedAt = store.Tenant, now
		}},
	})
}

func TestAMultipartObjectIsDatedByItsStart(t *testing.T) {
	begun := func(etag string, before time.Duration, declared *int64) func(*Case) {
		return func(c *Case) {
			c.OrphanAge, c.Cleanup.Plan.KeySize = time.Hour, declared
			c.plans(as(store.Primary, primary))
			o := written("t/a", c.Cleanup.Plan.Cutoff.Add(-before))
			o.ETag = etag
			c.holds(0, o)
		}
	}
	same, other := new(int64(1)), new(int64(5))
	checkVerdicts(t, []verdicts{
		{"another size", "t/a rewritten", begun("e-2", time.Hour-time.Millisecond, other)},
		{"as old as orphan_age", "t/a delete if e-2", begun("e-2", time.Hour, other)},
		{"the declared size", "t/a delete if e-2", begun("e-2", 0, same)},
		{"no declared size", "t/a delete if e-2", begun("e-2", 0, nil)},
		{"one part", "t/a delete if e", begun("e", 0, other)},
	})
}

func TestATenantsUnfinishedUploads(t *testing.T) {
	upload := func(lastPart time.Time, more func(*Case)) func(*Case) {
		return func(c *Case) {
			c.Cleanup.Plan.Kind, c.Cleanup.Progress.ClaimedAt = store.Tenant, now
			c.plans(store.Artifact{Place: folder, Role: store.Multipart, UploadID: store.AllUploads})
			c.holds(0, blob.Object{Key: "t/f/1", VersionID: "u", Modified: lastPart})
			more(c)
		}
	}
	checkVerdicts(t, []verdicts{
		{"quiet since the claim", "t/f/1 abort", upload(now, func(*Case) {})},
		{"a part since", "t/f/1 rewritten", upload(now.Add(1), func(*Case) {})},
		{"reported as open", "t/f/1 referenced", upload(now, func(c *Case) { c.Evidence.Referrers[key("t/f/1")] = Referrer{ItemID: 1} })},
		{"not vouched for", "t/f/1 later", upload(now, func(c *Case) { delete(c.Evidence.Vouched, key("t/f/1")) })},
		{"deleted under an earlier release", "t/f/1 rewritten", upload(now, func(c *Case) { c.Cleanup.Plan.SparesUploads = true })},
	})
}
