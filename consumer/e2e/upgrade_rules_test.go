package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/store"
)

// storedCleanup is what an open cleanup would delete, and when.
type storedCleanup struct {
	Name     string     `db:"name"`
	Plan     store.Plan `db:"plan"`
	Deadline time.Time  `db:"deadline"`
}

func (w *world) storedCleanups() map[string]storedCleanup {
	w.t.Helper()
	var rows []storedCleanup
	w.must(w.db.Select(&rows, `SELECT i.name || ' ' || (c.plan->>'pass') AS name, c.plan, c.deadline
		FROM reaper.cleanups c JOIN reaper.items i ON i.id = c.item_id`))
	byName := map[string]storedCleanup{}
	for _, row := range rows {
		byName[row.Name] = row
	}
	return byName
}

func (c storedCleanup) deletes(key string) bool {
	return slices.ContainsFunc(c.Plan.Artifacts, func(a store.Artifact) bool { return a.Deletable() && a.Key == key })
}

// leaveCleanupsOfTheOldRules has the released program open four cleanups, which a hold then stops.
// Each names a key that ends in "-live", and that the application still reads.
func (w *world) leaveCleanupsOfTheOldRules() {
	w.db.MustExec(`CREATE TABLE used (key text);
		INSERT INTO used VALUES ('t1/left-live'), ('t1/left.thumb'), ('t1/again-live')`)
	w.cfg.Buckets[0].References = []string{`SELECT key FROM used WHERE key = ANY($1)`}
	w.bucket.Put("t1/undone", "t1/undone-live", "t1/reused", "t1/reused-live",
		"t1/left", "t1/left.thumb", "t1/left-live", "t1/again", "t1/again-live")
	written := time.Now().Unix()
	w.await("the next second", func() bool { return time.Now().Unix() > written })
	old := w.startReleased()
	for _, file := range []string{"undone", "reused", "left", "again"} {
		w.publish("file.created", `"file_id":%q,"key":"t1/%[1]s"`, file)
	}

	// A bad deploy names other files' keys, and is undone.
	since := stamp(0)
	tick()
	w.publish("file.deleted", `"file_id":"undone","key":"t1/undone-live","grace":"1h"`)
	w.publish("file.deleted", `"file_id":"left","derivatives":[{"key":"t1/left-live"}],"grace":"1h"`)
	w.awaitRows("left grace; undone grace", reasonsByFile)
	w.publish("deletions.undone", `"since":%s`, since)
	w.awaitRows("", reasonsByFile)

	w.publish("file.deleted", `"file_id":"left","derivatives":[{"key":"t1/left.thumb"}]`)
	w.publish("file.deleted", `"file_id":"again","derivatives":[{"key":"t1/again-live"}]`)
	w.awaitRows("again referenced; left referenced", reasonsByFile)
	w.publish("hold.placed", `"hold_id":"upgrade"`)
	w.publish("file.created", `"file_id":"again","key":"t1/again-live"`)
	w.publish("file.deleted", `"file_id":"undone"`)
	w.publish("file.deleted", `"file_id":"reused"`)
	tick()
	w.publish("file.created", `"file_id":"reused","key":"t1/reused-live"`)
	w.applied()
	old.stop()

	stored := w.storedCleanups()
	for name, key := range map[string]string{
		"undone main": "t1/undone-live", "reused main": "t1/reused-live",
		"left leftover": "t1/left-live", "again leftover": "t1/again-live",
	} {
		if !stored[name].deletes(key) {
			w.t.Fatalf("the release's cleanup %q does not name %s: %+v", name, key, stored)
		}
	}
	w.db.MustExec(`DELETE FROM used`)
}

// wantOnlyLiveKeysLeft ends the hold, and wants the cleanups to follow today's rules.
func (w *world) wantOnlyLiveKeysLeft() {
	w.publish("hold.released", `"hold_id":"upgrade"`)
	w.awaitRows("0", `SELECT count(*) FROM reaper.holds`)
	// A leftover asks the references again only after a while.
	w.db.MustExec(`UPDATE reaper.cleanups SET due_at = NULL WHERE reason = 'referenced' AND token IS NULL`)
	w.awaitRows("again referenced; reused name_reused", reasonsByFile)
	w.wantKeys("t1/undone-live", "t1/reused", "t1/reused-live", "t1/left-live", "t1/again-live")
}

func TestUpgradeBringsOpenCleanupsUnderTodaysRules(t *testing.T) {
	w := newWorld(t)
	w.leaveCleanupsOfTheOldRules()
	before := w.storedCleanups()
	// With no purges, only the migration's cascade can settle an item.
	w.cfg.Purge.Enabled = false
	p := w.start()
	w.awaitRows("0", `SELECT count(*) FROM reaper.cascades`)
	after := w.storedCleanups()
	if len(after) != len(before) {
		t.Errorf("the open cleanups were %+v, and are %+v", before, after)
	}
	for name, now := range after {
		if now.Plan.Rules != store.CurrentRules || now.Deadline.Before(before[name].Deadline) {
			t.Errorf("%s has old rules or an earlier deadline: %+v, was %+v", name, now, before[name])
		}
		for _, a := range now.Plan.Artifacts {
			if a.Deletable() && !before[name].deletes(a.Key) {
				t.Errorf("%s now also deletes %s", name, a.Key)
			}
		}
	}
	p.stop()
	w.cfg.Purge.Enabled = true
	w.start()
	w.wantOnlyLiveKeysLeft()
}

func TestUpgradeSettlesACleanupThatIsDueBeforeTheCascadeReachesIt(t *testing.T) {
	w := newWorld(t)
	w.leaveCleanupsOfTheOldRules()
	_, err := consumer.Migrate(t.Context(), w.cfg)
	w.must(err)
	w.want("*", `SELECT tenant_id FROM reaper.cascades`)
	w.db.MustExec(pastFence + `DELETE FROM reaper.cascades`)
	w.start()
	w.wantOnlyLiveKeysLeft()
}
