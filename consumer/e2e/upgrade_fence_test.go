package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lib/pq"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/store"
)

// pastFence lets the statements that follow it, in the same string, change Reaper's tables.
const pastFence = `SET LOCAL reaper.schema = 1000000; `

func TestFenceRefusesOnlyOlderWriters(t *testing.T) {
	w := newWorld(t)
	_, err := consumer.Migrate(t.Context(), w.cfg)
	w.must(err)
	w.want("0", `SELECT count(*) FROM reaper.cascades`)
	applied := w.text(`SELECT max(version_id) FROM reaper.migrations`)
	for _, write := range []string{
		`INSERT INTO reaper.items OVERRIDING SYSTEM VALUE TABLE reaper.items`,
		`UPDATE reaper.items SET status = ''`,
		`DELETE FROM reaper.items`,
		`UPDATE reaper.dead_letters SET resolution = ''`,
		`DELETE FROM reaper.cascades`,
		`UPDATE reaper.cleanups SET lease_until = now()`,
		`UPDATE reaper.cleanups SET progress = '{}'`,
		`DELETE FROM reaper.cleanups`,
		`UPDATE reaper.marks SET sequence = 1`,
		`INSERT INTO reaper.journal TABLE reaper.journal`,
	} {
		w.db.MustExec(`SET LOCAL reaper.schema = ` + applied + `; ` + write)
		for _, older := range []string{``, `SET LOCAL reaper.schema = 6; `} {
			_, err := w.db.Exec(older + write)
			refusal, ok := errors.AsType[*pq.Error](err)
			if !ok || refusal.Code != "55000" || !store.SchemaNewer(err) || store.Refused(err) {
				t.Errorf("%s%s: got %v, want the fence's refusal", older, write, err)
			}
		}
	}
	w.db.MustExec(`SELECT reaper.enqueue('file.deleted', '{}'), reaper.pin('media', 't1/a', '1h')`)
}

func TestReleasedProcessDoesNoHarmDuringARollingUpgrade(t *testing.T) {
	w := newWorld(t)
	w.cfg.Purge.Lease = 2 * time.Second
	w.bucket.Put("t1/due", "t1/late", "t1/live", "t1/saved")
	tick()
	old := w.startReleased()
	for _, file := range []string{"due", "late", "live", "saved"} {
		w.publish("file.created", `"file_id":%q,"key":"t1/%[1]s"`, file)
	}
	w.publish("file.deleted", `"file_id":"due","grace":"1h"`)
	w.publish("file.deleted", `"file_id":"saved","grace":"1h"`)
	w.awaitRows("due grace; saved grace", reasonsByFile)

	// The migration runs while the released process applies these.
	w.publishMany(2000, "share.created", `"file_id":"live","share_id":"%d"`)
	_, err := consumer.Migrate(t.Context(), w.cfg)
	w.must(err)

	// Only the released process runs, and it is given a due cleanup, good events and a bad one.
	w.db.MustExec(pastFence + `UPDATE reaper.cleanups SET deadline = now(), due_at = now() WHERE plan->>'file' = 'due'`)
	old.awaitRefusal("may not change reaper.cleanups")
	// It holds the first batch that fails, so the bad event goes first.
	w.publish("file.deleted", `"file_id":"bad","key":"t2/foreign"`)
	w.publish("file.deleted", `"file_id":"late"`)
	w.publish("file.restored", `"file_id":"saved"`)
	w.db.MustExec(`SELECT reaper.enqueue('file.deleted', $1)`, string(body(`"file_id":"due","grace":"0s"`)))
	old.awaitRefusal(`"loop":"reaper-delete"`)
	w.wantKeys("t1/due", "t1/late", "t1/live", "t1/saved")
	w.want("0", `SELECT count(*) FROM reaper.dead_letters`)

	w.start()
	w.awaitRows("active: live saved; purged: due late", filesByStatus)
	w.idle()
	w.wantKeys("t1/live", "t1/saved")
	w.want("bad", `SELECT file_id FROM reaper.dead_letters`)
	w.want("2000", `SELECT count(*) FROM reaper.live_shares`)
	w.want("0", `SELECT count(*) FROM reaper.gaps`)
	if !old.ready() {
		t.Error("the released process did not run to the end")
	}
}

func TestProcessStopsOnANewerSchema(t *testing.T) {
	w := newWorld(t)
	run := func() (*consumer.Service, <-chan error) {
		service, err := consumer.New(w.cfg, w.log())
		w.must(err)
		ended := make(chan error, 1)
		go func() { ended <- service.Run(t.Context()) }()
		return service, ended
	}
	wantRefusal := func(what string, err error) {
		t.Helper()
		if !store.SchemaNewer(err) || !strings.Contains(err.Error(), "version 1000") {
			t.Errorf("%s: got %v, want a refusal of the newer schema", what, err)
		}
	}
	service, ended := run()
	w.await("the service is ready", func() bool { return service.Ready(t.Context()) == nil })
	w.db.MustExec(`INSERT INTO reaper.migrations (version_id, is_applied) VALUES (1000, true)`)
	w.await("the idle service stops", func() bool { return len(ended) > 0 })
	wantRefusal("a running service", <-ended)
	_, ended = run()
	w.await("the new service stops", func() bool { return len(ended) > 0 })
	wantRefusal("a starting service", <-ended)

	operator := w.operator()
	_, err := consumer.Migrate(t.Context(), w.cfg)
	wantRefusal("migrate", err)
	_, err = operator.Replay(t.Context(), consumer.ReplayOptions{})
	wantRefusal("replay", err)
	_, err = operator.Resume(t.Context(), "t1", false)
	wantRefusal("resume", err)
	_, err = operator.Approve(t.Context(), "", "", false)
	wantRefusal("approve", err)
	_, err = operator.Undo(t.Context(), consumer.UndoOptions{Since: time.Now().Add(-time.Hour)}, nil)
	wantRefusal("undo", err)
	wantRefusal("pause", operator.Pause(t.Context(), ""))
	wantRefusal("discard", operator.Discard(t.Context(), 1))
	wantRefusal("publish", operator.Publish(t.Context()))
}
