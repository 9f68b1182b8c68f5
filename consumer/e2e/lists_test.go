package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

func TestListsPageBothWaysAndAWeekOfGraceFallsDueInAWeek(t *testing.T) {
	w := newWorld(t)
	w.start()
	for i := range 5 {
		w.publish("file.deleted", `"file_id":"f%d","key":"t1/f%[1]d","grace":"7d"`, i)
	}
	w.publish("file.deleted", `"file_id":"later","key":"t1/later","grace":"169h"`)
	w.awaitRows("6", `SELECT count(*) FROM reaper.cleanups`)
	reports := w.operator().Reports()

	activity, err := reports.Activity(t.Context(), 7)
	w.must(err)
	var due int64
	for _, day := range activity.Due {
		due += day.Count
	}
	if due != 5 {
		t.Errorf("%d fall due in seven days, want 5", due)
	}

	var pages []string
	read := func(at store.Cursor) consumer.Page {
		at.Limit = 2
		p, err := reports.Page(t.Context(), store.Selector{Reason: "grace"}, at)
		w.must(err)
		if len(p.Rows) != 2 || p.Total.Count != 6 || len(pages) > 5 {
			t.Fatalf("after %v comes %+v", pages, p)
		}
		pages = append(pages, p.Rows[0].Name+p.Rows[1].Name)
		return p
	}
	p := read(store.Cursor{})
	for p.Next != 0 {
		p = read(store.Cursor{After: p.Next})
	}
	for p.Previous != 0 {
		p = read(store.Cursor{Before: p.Previous})
	}
	if len(pages) != 5 || pages[0] != pages[4] || pages[1] != pages[3] || len(slices.Compact(pages)) != 5 {
		t.Errorf("there and back, the pages are %v", pages)
	}
}

func TestScopeReceiptsCountTheirMembersAndAReportCountsThemOnce(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.bucket.Put("t1/a", "t1/b", "t1/b.thumb", "t1/earlier", "t1/stray")
	tick()
	w.publish("file.created", `"file_id":"a","project_id":"p","key":"t1/a","size_bytes":10`)
	w.publish("file.created", `"file_id":"b","project_id":"p","key":"t1/b","derivatives":[{"key":"t1/b.thumb"}],"size_bytes":20`)
	w.publish("file.deleted", `"file_id":"earlier","project_id":"p","key":"t1/earlier"`)
	w.receipt(events.ReceiptFilePurged, "earlier")
	w.publish("project.deleted", `"project_id":"p"`)
	w.publish("project.deleted", `"project_id":"typo"`)
	w.await("both projects' receipts", func() bool { return len(w.receipts(events.ReceiptProjectPurged)) == 2 })
	for _, r := range w.receipts(events.ReceiptProjectPurged) {
		got := fmt.Sprint(*r.Data.FilesPurged, *r.Data.TotalObjectsDeleted, r.Data.ObjectsDeleted)
		if want := map[string]string{"p": "2 3 0", "typo": "0 0 0"}[r.Data.ProjectID]; got != want {
			t.Errorf("project %s counts %s, want %s", r.Data.ProjectID, got, want)
		}
	}
	w.publish("tenant.deleted", `"grace":"0s"`)
	if r := w.receipt(events.ReceiptTenantPurged, ""); *r.FilesPurged != 0 || *r.TotalObjectsDeleted != 1 {
		t.Errorf("the tenant counts %d files and %d objects", *r.FilesPurged, *r.TotalObjectsDeleted)
	}

	period := store.Period{Since: time.Now().Add(-time.Hour)}
	check := func() {
		t.Helper()
		reports := w.operator().Reports()
		r, err := reports.Report(t.Context(), period, 0)
		w.must(err)
		days, err := reports.Reclaimed(t.Context(), period)
		w.must(err)
		var declared int64
		for _, day := range days {
			declared += day.Declared
		}
		if r.Total.Asked != 6 || r.Total.Finished != 6 || r.Total.Declared != 30 || declared != 30 {
			t.Errorf("the report has %+v, and the days %+v", r.Total, days)
		}
	}
	check()
	w.idle()
	w.loseSchema(p)
	w.start()
	w.replay(consumer.ReplayOptions{})
	w.idle()
	check()
}

func TestTheMigrationFindsWhatEarlierPurgesKeptAndFreed(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.bucket.Put("t1/copied", "t1/gone")
	tick()
	w.publish("file.deleted", `"file_id":"copied","key":"t1/copied","size_bytes":70,"time":%s`, stamp(-time.Hour))
	w.publish("file.deleted", `"file_id":"gone","key":"t1/gone","size_bytes":5`)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "copied"), "t1/copied rewritten")
	w.receipt(events.ReceiptFilePurged, "gone")
	const freed = `SELECT sum(measured_bytes), sum(declared_bytes) FROM reaper.reclaimed`
	before := w.text(freed)
	p.stop()
	w.db.MustExec(`DROP TABLE reaper.outcomes, reaper.reclaimed, reaper.claims; DROP FUNCTION reaper.tombstoned;
		ALTER TABLE reaper.items DROP has_outcomes;
		DELETE FROM reaper.migrations WHERE version_id >= 12`)

	p = w.start()
	w.awaitRows("rewritten 70", `SELECT reason, bytes FROM reaper.outcomes`)
	w.want(before, freed)
	w.wantSeries(w.scrape(p), map[string]float64{
		`reaper_kept_deletions{reason="rewritten"}`: 1, `reaper_kept_bytes{reason="rewritten"}`: 70,
		`reaper_kept_deletions{reason="abandoned"}`: 0,
	})
}

func TestAListFindsACleanupByAnyOfItsKeys(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"key":"t1/a-small"}],"grace":"1h"`)
	w.awaitWait("a", "grace")
	db, err := store.Open(w.cfg.Database.URL, 1)
	w.must(err)
	defer db.Close()
	for key, want := range map[string]int{"t1/a": 1, "t1/a-small": 1, "t1/b": 0} {
		rows, err := db.List(t.Context(), store.Selector{Bucket: w.bucket.Name, Key: key}, store.Cursor{Limit: 10})
		if err != nil || len(rows) != want {
			t.Errorf("the key %s lists %d rows, want %d; error %v", key, len(rows), want, err)
		}
	}
}
