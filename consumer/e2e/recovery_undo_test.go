package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/handlers"
)

const liveShares = `SELECT share_id FROM reaper.live_shares ORDER BY 1`

// moment is a time after everything stored so far, and before everything stored next.
func moment() time.Time {
	tick()
	defer tick()
	return time.Now()
}

func (w *world) wantUndo(options consumer.UndoOptions, restored int, tooLate ...string) {
	w.t.Helper()
	var late []string
	r, err := w.operator().Undo(w.t.Context(), options, func(l handlers.TooLate) { late = append(late, l.Name) })
	w.must(err)
	if r.Restored != restored || r.TooLate != len(tooLate) || !slices.Equal(late, tooLate) {
		w.t.Fatalf("undo %+v gave %+v and %q, want %d and %q", options, r, late, restored, tooLate)
	}
}

func TestUndoTakesBackABadDeploy(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.Grace = time.Hour
	p := w.start()
	for _, file := range []string{"plain", "erased", "late", "trashed", "after"} {
		w.addFile(file, "")
	}
	w.publish("file.deleted", `"file_id":"trashed","grace":"3h"`)
	w.awaitStatus("trashed", "soft_deleted")
	const deadline = `SELECT status, purge_after FROM reaper.file_status WHERE file_id = 'trashed'`
	first := w.text(deadline)

	deploy := consumer.UndoOptions{Since: moment(), DryRun: true}
	w.publish("file.deleted", `"file_id":"plain"`)
	w.publish("file.deleted", `"file_id":"erased","erase":true`)
	w.publish("file.deleted", `"file_id":"trashed","grace":"10m"`)
	w.publish("file.deleted", `"file_id":"late","grace":"0s"`)
	deploy.Until = moment()
	w.publish("file.deleted", `"file_id":"after"`)
	w.awaitStatus("late", "purged")
	w.applied()

	before := w.publicState()
	w.wantUndo(deploy, 3, "late")
	w.wantSame(before, w.publicState())

	deploy.DryRun = false
	w.wantUndo(deploy, 3, "late")
	w.awaitRows("erased; plain", `SELECT file_id FROM reaper.file_status WHERE status = 'active' ORDER BY 1`)
	w.want("erased; plain", liveShares)
	w.awaitRows(first, deadline)
	w.want("40 0 20", usageOf)
	w.receipt("file.restored", "plain")
	w.wantUndo(deploy, 0, "late")

	// The undo is an event, so it outlives the database, and it does not reach a later deletion.
	w.publish("file.deleted", `"file_id":"plain"`)
	w.awaitStatus("plain", "soft_deleted")
	before = w.publicState()
	w.loseSchema(p)
	w.start()
	w.replay(everything)
	w.awaitRows("0", `SELECT count(*) FROM reaper.cascades`)
	w.wantSame(before, w.publicState())
}

func TestUndoCoversEveryKindOfDeletion(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.addFile("member", "p")
	w.bucket.Put("t1/avatar", "t1/tmp/u", "t1/hls/x/1/a.ts", "t2/other")
	w.must(w.operator().Pause(t.Context(), ""))
	since := moment()
	w.publish("project.deleted", `"project_id":"p"`)
	w.publish("object.superseded", `"key":"t1/avatar"`)
	w.publish("upload.abandoned", `"upload_id":"u","staging_key":"t1/tmp/u"`)
	w.publish("transcode.failed", `"file_id":"x","attempt_id":"1","outputs":[{"prefix":"t1/hls/x/1"}]`)
	w.publish("file.deleted", `"tenant_id":"t2","file_id":"other","key":"t2/other"`)
	w.awaitStatus("member", "soft_deleted")
	w.applied()

	_, err := w.operator().Undo(t.Context(), consumer.UndoOptions{Since: since, Tenant: "t1"}, func(l handlers.TooLate) { t.Errorf("too late: %+v", l) })
	w.must(err)
	w.resume("")
	w.idle()
	w.awaitStatus("member", "active")
	w.want("member", liveShares)
	w.wantKeys("t1/member", "t1/avatar", "t1/tmp/u", "t1/hls/x/1/a.ts")
}

func TestUndoReachesDeletionsNotYetApplied(t *testing.T) {
	w := newWorld(t)
	w.start().stop()
	since := moment()
	w.deleteNow("t1", "a")
	_, err := w.operator().Undo(t.Context(), consumer.UndoOptions{Since: since}, func(l handlers.TooLate) { t.Errorf("too late: %+v", l) })
	w.must(err)
	w.start()
	w.wantPurging("b")
	w.idle()
	w.wantKeys("t1/a")
}
