package e2e

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/events"
)

var everything = consumer.ReplayOptions{FromSeq: 1}

func (w *world) replay(options consumer.ReplayOptions) consumer.Replayed {
	w.t.Helper()
	r, err := w.operator().Replay(w.t.Context(), options)
	w.must(err)
	return r
}

func (w *world) resume(tenant string) consumer.Resumed {
	w.t.Helper()
	r, err := w.operator().Resume(w.t.Context(), tenant, false)
	w.must(err)
	return r
}

func (w *world) wantResumeRefused() {
	w.t.Helper()
	if r, err := w.operator().Resume(w.t.Context(), "", false); !errors.Is(err, consumer.ErrUnapplied) || r.Unapplied == 0 {
		w.t.Fatalf("resume gave %+v, %v; want it refused", r, err)
	}
}

func (w *world) wantReplayChangesNothing() {
	w.t.Helper()
	before := w.publicState() + w.text(`SELECT count(*) FROM reaper.audit WHERE action LIKE '%.%'`)
	if r := w.replay(everything); r.Read == 0 || r.New+r.Purges+r.DeadLetters+len(r.Incomplete) > 0 {
		w.t.Fatalf("the replay gave %+v", r)
	}
	w.wantSame(before, w.publicState()+w.text(`SELECT count(*) FROM reaper.audit WHERE action LIKE '%.%'`))
}

// publicState is what an application can read.
func (w *world) publicState() string {
	w.t.Helper()
	return strings.Join([]string{
		w.text(`SELECT tenant_id, file_id, status, deleted_at, purge_after FROM reaper.file_status ORDER BY 1, 2`),
		w.text(`SELECT * FROM reaper.live_shares ORDER BY 1, 2`),
		w.text(`SELECT * FROM reaper.usage ORDER BY 1`),
	}, "\n")
}

func (w *world) wantSame(before, after string) {
	w.t.Helper()
	if before != after {
		w.t.Fatalf("before:\n%s\nafter:\n%s", before, after)
	}
}

func (w *world) stream(name string) jetstream.Stream {
	w.t.Helper()
	s, err := w.js.Stream(w.t.Context(), name)
	w.must(err)
	return s
}

// loseSchema stops a service once its receipts are out, and drops its tables.
func (w *world) loseSchema(p process) {
	w.t.Helper()
	w.applied()
	w.awaitRows("0", `SELECT count(*) FROM reaper.receipts`)
	p.stop()
	_, err := w.db.ExecContext(w.t.Context(), `DROP SCHEMA reaper CASCADE`)
	w.must(err)
}

// addFile stores and registers a file of 10 bytes, with a share of the same name.
func (w *world) addFile(file, project string) {
	w.t.Helper()
	w.bucket.Put("t1/" + file)
	tick()
	w.publish("file.created", `"file_id":%q,"key":"t1/%[1]s","size_bytes":10,"project_id":%q`, file, project)
	w.publish("share.created", `"file_id":%q,"share_id":%[1]q`, file)
}

// deleteNow stores an object of a tenant and deletes it as a file, with no grace.
func (w *world) deleteNow(tenant, file string) {
	w.t.Helper()
	w.bucket.Put(tenant + "/" + file)
	tick()
	w.publish("file.deleted", `"tenant_id":%q,"file_id":%q,"key":"%[1]s/%[2]s","grace":"0s"`, tenant, file)
}

// playHistory leaves a file in each state, an open upload and a dead letter.
func (w *world) playHistory() {
	w.t.Helper()
	for _, file := range []string{"active", "trashed", "restored", "gone", "held"} {
		w.addFile(file, "")
	}
	w.addFile("member", "p")
	w.publish("upload.started", `"upload_id":"u","staging_key":"t1/tmp/u","reserved_bytes":7`)
	w.publish("hold.placed", `"hold_id":"h","file_id":"held"`)
	w.publish("file.deleted", `"file_id":"trashed","grace":"1h"`)
	w.publish("file.deleted", `"file_id":"restored","grace":"1h"`)
	w.publish("file.restored", `"file_id":"restored"`)
	w.publish("project.deleted", `"project_id":"p","grace":"2h"`)
	w.publish("file.deleted", `"file_id":"bad","grace":"soon"`)
	w.publish("file.deleted", `"file_id":"gone"`)
	w.publish("file.deleted", `"file_id":"held"`)
	w.awaitStatus("gone", "purged")
	w.awaitStatus("member", "soft_deleted")
	w.awaitWait("held", "hold")
	w.receipt("file.purged", "gone")
	w.applied()
}

func TestDrillDatabaseRestoredFromBeforeAHold(t *testing.T) {
	t.Parallel()
	postgres := stacktest.OwnPostgres(t)
	url := postgres.URL("postgres")
	w := worldOn(t, url)
	run := func(stdin []byte, program string, args ...string) []byte {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), postgres.Program(program), append(args, "--dbname", url)...)
		cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", program, err, &stderr)
		}
		return out
	}
	// Purging is off until the restore, so that the deadline can pass with no race against the backup.
	w.cfg.Purge.Enabled = false
	p := w.start()
	w.addFile("held", "")
	w.publish("file.deleted", `"file_id":"held"`)
	w.deleteNow("t1", "free")
	w.applied()
	backup := run(nil, "pg_dump", "--format", "custom")
	w.publish("hold.placed", `"hold_id":"h","file_id":"held"`)
	w.awaitRows("h", `SELECT hold_id FROM reaper.holds`)
	w.loseSchema(p)
	run(backup, "pg_restore")
	w.want("", `SELECT hold_id FROM reaper.holds`)

	w.cfg.Purge.Enabled = true
	w.start()
	w.awaitWait("held", "history_gap")
	w.awaitWait("free", "history_gap")
	w.wantResumeRefused()
	w.wantKeys("t1/free", "t1/held")

	if r := w.replay(consumer.ReplayOptions{Since: time.Now().Add(-time.Hour)}); r.New != 1 || len(r.Incomplete) > 0 {
		t.Fatalf("the replay gave %+v", r)
	}
	if r := w.resume(""); len(r.Gaps) == 0 {
		t.Errorf("resume names no gap: %+v", r)
	}
	w.awaitStatus("free", "purged")
	w.awaitWait("held", "hold")
	w.wantKeys("t1/held")
}

func TestDrillSchemaDroppedAndReplayed(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.playHistory()
	before := w.publicState()
	w.loseSchema(p)
	w.start()

	plan := w.replay(consumer.ReplayOptions{FromSeq: 1, DryRun: true})
	w.want("0", `SELECT count(*) FROM reaper.file_status`)
	w.wantResumeRefused()
	r := w.replay(everything)
	if r.New != 20 || r.Purges != 1 || r.DeadLetters != 1 || plan.New != r.New || plan.Purges != r.Purges || plan.DeadLetters != r.DeadLetters {
		t.Errorf("the plan was %+v and the replay %+v", plan, r)
	}
	w.awaitStatus("member", "soft_deleted")
	w.wantSame(before, w.publicState())

	// The bytes are gone, though this database never saw them go.
	w.publish("file.restored", `"file_id":"gone"`)
	w.receipt("file.restore_refused", "gone")
	w.resume("")
	w.awaitWait("held", "hold")
	w.wantSame(before, w.publicState())
}

func TestReplayOnAHealthyDatabaseChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.playHistory()
	w.wantReplayChangesNothing()
	w.deleteNow("t1", "later")
	w.awaitStatus("later", "purged")
}

func TestInterruptedReplayRunsAgain(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.publishMany(2500, "file.created", `"file_id":"f%[1]d","key":"t1/f%[1]d","size_bytes":1`)
	w.awaitRows("2500 0 0", usageOf)
	w.loseSchema(p)
	w.start()

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if r, err := w.operator().Replay(ctx, consumer.ReplayOptions{FromSeq: 1, Progress: func(int) { interrupt() }}); !errors.Is(err, context.Canceled) {
		t.Fatalf("the interrupted replay gave %+v, %v", r, err)
	}
	w.wantResumeRefused()
	w.replay(everything)
	w.want("2500 0 0", usageOf)
	w.resume("")
}

func TestReplayFilters(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.addFile("early", "")
	w.publish("file.created", `"tenant_id":"t2","file_id":"other","key":"t2/other"`)
	between := moment()
	w.addFile("late", "")
	w.loseSchema(p)
	w.start()

	const files = `SELECT file_id FROM reaper.file_status ORDER BY 1`
	w.replay(consumer.ReplayOptions{FromSeq: 1, Tenant: "t2"})
	w.want("other", files)
	w.replay(consumer.ReplayOptions{FromSeq: 1, Until: between, Subjects: []string{"file.created"}})
	w.want("early; other", files)
	w.want("", liveShares)
	w.replay(consumer.ReplayOptions{Since: between})
	w.want("late", liveShares)
	w.wantResumeRefused()
}

func TestReplayReportsARangeNoLongerHeld(t *testing.T) {
	w := newWorld(t)
	w.start()
	start := moment()
	w.addFile("a", "")
	w.addFile("b", "")
	w.applied()
	w.must(w.stream("REAPER_EVENTS").Purge(t.Context(), jetstream.WithPurgeSequence(3)))
	for _, options := range []consumer.ReplayOptions{everything, {Since: start}} {
		if r := w.replay(options); r.Read != 2 || !strings.Contains(strings.Join(r.Incomplete, ""), "REAPER_EVENTS") {
			t.Errorf("%+v gave %+v", options, r)
		}
	}
	if r := w.replay(consumer.ReplayOptions{FromSeq: 3}); len(r.Incomplete) > 0 {
		t.Errorf("a range that is held gave %+v", r)
	}
}

func TestReplayReportsStreamsThatForget(t *testing.T) {
	t.Parallel()
	for _, policy := range []jetstream.RetentionPolicy{jetstream.WorkQueuePolicy, jetstream.InterestPolicy} {
		t.Run(policy.String(), func(t *testing.T) {
			w := newWorld(t)
			_, err := w.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "APP", Subjects: events.Subjects(), Retention: policy})
			w.must(err)
			w.start()
			w.deleteNow("t1", "a")
			w.awaitStatus("a", "purged")
			if r := w.replay(everything); !strings.Contains(strings.Join(r.Incomplete, ""), "APP") {
				t.Errorf("the replay gave %+v", r)
			}
			// That such a stream drops what was acked is no gap.
			w.deleteNow("t1", "b")
			w.awaitStatus("b", "purged")
		})
	}
}
