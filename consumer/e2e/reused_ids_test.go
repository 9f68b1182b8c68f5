package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/handlers"
)

const reasonCounts = `SELECT reason, count(*) FROM reaper.cleanups GROUP BY 1`

// reuseID deletes a file, and then registers another key under its id.
func (w *world) reuseID(file string) {
	w.t.Helper()
	w.putBetween("t1/old/" + file)
	w.publish("file.deleted", `"file_id":%q,"key":"t1/old/%[1]s"`, file)
	w.putBetween("t1/new/" + file)
	w.publish("file.created", `"file_id":%q,"key":"t1/new/%[1]s"`, file)
}

func TestAFileWhoseIDIsUsedAgainWaitsForARestoreOrANewerDeletion(t *testing.T) {
	for name, unique := range map[string]bool{"keys may repeat": false, "unique keys": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Buckets[0].UniqueKeys = unique
			w.startPaused()
			for _, file := range []string{"by-id", "by-key", "emptied", "restored"} {
				w.reuseID(file)
			}
			w.deleteNow("t1", "plain")
			w.applied()
			w.resume("")
			w.awaitRows("name_reused 4", reasonCounts)

			w.publish("file.deleted", `"file_id":"by-id"`)
			w.publish("file.deleted", `"file_id":"by-key","key":"t1/new/by-key"`)
			w.publish("file.deleted", `"file_id":"emptied","key":"t1/old/emptied"`)
			w.publish("file.restored", `"file_id":"restored"`)
			w.applied()
			w.awaitRows("name_reused 1", reasonCounts)
			w.awaitWait("emptied", "name_reused")
			w.awaitStatus("restored", "active")
			w.wantKeys("t1/old/emptied", "t1/new/emptied", "t1/old/restored", "t1/new/restored")

			// The runbook's way to be rid of the old object.
			w.publish("object.superseded", `"file_id":"restored","key":"t1/old/restored"`)
			w.receipt("object.purged", "")
			w.wantKeys("t1/old/emptied", "t1/new/emptied", "t1/new/restored")
		})
	}
}

func TestAReusedIDShowsInStatusExplainAndTheMetricsDuringTheGrace(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.Grace = time.Hour
	p := w.start()
	w.reuseID("7")
	w.applied()
	w.awaitWait("7", "name_reused")

	status, err := w.operator().Reports().Status(t.Context())
	w.must(err)
	if len(status.Waiting) != 1 || status.Waiting[0].Reason != "name_reused" {
		t.Errorf("status lists %+v", status.Waiting)
	}
	w.wantSeries(w.scrape(p), map[string]float64{
		`reaper_open_cleanups{reason="name_reused"}`: 1,
		`reaper_open_cleanups{reason="grace"}`:       0,
	})
	x := w.explain(aboutFile("7"), handlers.Waiting)
	if !strings.Contains(x.Summary, "name_reused") || !strings.Contains(x.Stories[0].Next, "To keep the new file") {
		t.Errorf("explain says %q, and next: %q", x.Summary, x.Stories[0].Next)
	}
}

func TestASweepSparesWhatAReusedIDRegistered(t *testing.T) {
	w := sweepWorld(t)
	w.startPaused()
	w.reuseID("other-key")
	w.putBetween("t1/same-key", "t1/orphan")
	w.publish("file.deleted", `"file_id":"same-key","key":"t1/same-key"`)
	w.putBetween("t1/same-key")
	w.publish("file.created", `"file_id":"same-key","key":"t1/same-key"`)
	w.applied()
	w.resume("")
	w.wantKept(w.receipt("file.purged", "same-key"), "t1/same-key rewritten")
	w.wantSwept(handlers.Sweep{MaxShare: 1}, "orphan t1/orphan")
}

func TestANewFileOfAPurgedProjectOrTenantStaysUntilThatIsRestoredOrDeletedAgain(t *testing.T) {
	w := newWorld(t)
	w.start()
	// Each scope has a tenant of its own, named for what happens to it in the end.
	scopes := []struct{ kind, tenant, ending string }{
		{"project", "project-back", "restored"}, {"project", "project-again", "deleted"},
		{"tenant", "tenant-back", "restored"}, {"tenant", "tenant-again", "deleted"},
	}
	register := func(tenant, file string) {
		w.putBetween(tenant + "/" + file)
		w.publish("file.created", `"tenant_id":%q,"project_id":"p","file_id":%q,"key":"%[1]s/%[2]s"`, tenant, file)
	}
	tell := func(kind, verb, tenant string) {
		if kind == "project" {
			w.publish("project."+verb, `"tenant_id":%q,"project_id":"p"`, tenant)
			return
		}
		w.publish("tenant."+verb, `"tenant_id":%q`, tenant)
	}
	for _, s := range scopes {
		register(s.tenant, "old")
		tell(s.kind, "deleted", s.tenant)
	}
	w.idle()
	w.wantKeys()

	for _, s := range scopes {
		register(s.tenant, "new")
	}
	w.applied()
	w.awaitRows("name_reused 4", reasonCounts)
	for _, s := range scopes {
		x := w.explain(handlers.Question{Tenant: s.tenant, FileID: "new"}, handlers.Waiting)
		if detail := x.Stories[0].Guards[0].Detail; !strings.Contains(detail, "deletion of its "+s.kind) {
			t.Errorf("%s waits because %s", s.tenant, detail)
		}
		tell(s.kind, s.ending, s.tenant)
	}
	w.applied()
	w.awaitRows("project-again purged; project-back active; tenant-again purged; tenant-back active",
		`SELECT tenant_id, status FROM reaper.file_status WHERE file_id = 'new' ORDER BY 1`)
	w.idle()
	w.wantKeys("project-back/new", "tenant-back/new")
}

func TestAFileThatTurnsUpInADeletedProjectGetsTheWholeGrace(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.Grace = time.Hour
	w.start()
	w.publish("project.deleted", `"project_id":"p"`)
	w.applied()
	registered := moment()
	w.addFile("late", "p")
	w.awaitWait("late", "grace")
	w.want("true", `SELECT purge_after > $1 FROM reaper.file_status`, registered.Add(time.Hour))
}

func TestARestoreInsideADeletedProjectOrTenantIsRefused(t *testing.T) {
	for kind, fields := range map[string]string{"project": `"project_id":"p"`, "tenant": ``} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Retention.Grace = time.Hour
			w.start()
			w.addFile("member", "p")
			w.addFile("trashed", "p")
			w.publish("file.deleted", `"file_id":"trashed"`)
			w.publish(kind+".deleted", "%s", fields)
			w.awaitStatus("member", "soft_deleted")
			for _, file := range []string{"member", "trashed"} {
				w.publish("file.restored", `"file_id":%q`, file)
				if reason := w.receipt("file.restore_refused", file).Reason; reason != kind+"_deleted" {
					t.Errorf("the restore of %s is refused as %q", file, reason)
				}
				w.want("soft_deleted", statusOf, file)
			}

			// The file's own deletion was taken back all the same.
			w.publish(kind+".restored", "%s", fields)
			w.awaitStatus("member", "active")
			w.awaitStatus("trashed", "active")
		})
	}
}
