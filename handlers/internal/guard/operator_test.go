package guard

import (
	"testing"

	"github.com/reaper/reaper/store"
)

func TestOperatorsGuards(t *testing.T) {
	blocked := func(b store.Blocker) func(*Case) { return func(c *Case) { c.Blockers = []store.Blocker{b} } }
	naming := func(key string, prefix bool, planned store.Place) func(*Case) {
		return func(c *Case) {
			c.Cleanup.Plan.Artifacts[1].Place = planned
			letter := store.Plan{Artifacts: []store.Artifact{{Place: store.Place{Bucket: "b", Key: key, Prefix: prefix}}}}
			for _, name := range letter.Tombstones() {
				c.Blockers = append(c.Blockers, store.Blocker{Name: name})
			}
		}
	}
	folder := store.Place{Bucket: "b", Key: "t/hls/f/", Prefix: true}
	spent := func(files int, approved bool) func(*Case) {
		return func(c *Case) { c.MaxFilesPerHour, c.Spent.Files, c.Cleanup.Progress.Approved = 10, files, approved }
	}
	listed := func(objects int, approved bool) func(*Case) {
		return func(c *Case) {
			c.plans(store.Artifact{Place: folder, Role: store.Derivative})
			c.MaxPrefixObjects, c.Evidence.Sightings[0].Count, c.Cleanup.Progress.ApprovedSize = 10, objects, approved
			c.Cleanup.Progress.Approved = true // for the hourly budget only
		}
	}
	check(t, []side{
		{"a gap", HistoryGap, func(c *Case) { c.Gaps = []store.Gap{{}} }},
		{"all paused", Paused, func(c *Case) { c.Pauses = []string{"*"} }},
		{"its tenant paused", Paused, func(c *Case) { c.Pauses = []string{"t"} }},
		{"another tenant paused", "", func(c *Case) { c.Pauses = []string{"u"} }},
		{"nothing readable", UnreadableEvent, blocked(store.Blocker{})},
		{"about its tenant", UnreadableEvent, blocked(store.Blocker{Tenant: "t"})},
		{"about another tenant", "", blocked(store.Blocker{Tenant: "u"})},
		{"about any tenant, for an orphan that could be its own", UnreadableEvent, func(c *Case) {
			c.Blockers, c.Cleanup.Plan.Unowned = []store.Blocker{{Tenant: "u", FileID: "g"}}, true
		}},
		{"about its file", UnreadableEvent, blocked(store.Blocker{Tenant: "t", FileID: "f"})},
		{"about another file", "", blocked(store.Blocker{Tenant: "t", FileID: "g"})},
		{"registering its key", UnreadableEvent, naming("t/a", false, thumb)},
		{"registering a neighbour", "", naming("t/b", false, folder)},
		{"registering a key under its prefix", UnreadableEvent, naming("t/hls/f/0.ts", false, folder)},
		{"registering a folder above it", UnreadableEvent, naming("t/hls/", true, folder)},
		{"the last file of the hour", "", spent(9, false)},
		{"one more", NeedsApproval, spent(10, false)},
		{"one more, approved", "", spent(10, true)},
		{"a prefix at the limit", "", listed(10, false)},
		{"above it", NeedsApproval, listed(11, false)},
		{"above it, approved", "", listed(11, true)},
	})
}
