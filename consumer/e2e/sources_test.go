package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
)

const fileStatuses = `SELECT file_id, status FROM reaper.file_status ORDER BY 1`

// upstream publishes a message of the application's own shape.
func (w *world) upstream(subject, body string) {
	w.t.Helper()
	w.publishRaw(&nats.Msg{Subject: subject, Data: []byte(body)})
}

// withUpstreamFiles reads the application's stream PROD, on which one subject carries several kinds of event.
func (w *world) withUpstreamFiles() {
	w.t.Helper()
	_, err := w.js.CreateStream(w.t.Context(), jetstream.StreamConfig{Name: "PROD", Subjects: []string{"prod.>"}})
	w.must(err)
	const each = `.files[] | {tenant_id: ($subject | split(".")[1]), file_id: .id, key: .path}`
	w.cfg.Sources = []config.Source{
		{Subject: "prod.*.files", Event: "file.created", JQ: `select(.op == "add") | ` + each},
		{Subject: "prod.*.files", Event: "file.deleted", JQ: `select(.op == "drop") | ` + each},
		{Subject: "prod.t1.>", Event: "file.restored", JQ: `select(.op == "undo") | {tenant_id: "t1", file_id: (.id + 0)}`},
	}
}

func TestSourcesReadAnApplicationsOwnEventsAndReplayThem(t *testing.T) {
	w := newWorld(t)
	w.withUpstreamFiles()
	p := w.start()
	w.bucket.Put("t1/a", "t1/b", "t1/c")
	w.upstream("prod.t1.files", `{"op":"add","files":[{"id":9007199254740993,"path":"t1/a"},{"id":2,"path":"t1/b"},{"id":3,"path":"t1/c"}]}`)
	w.upstream("prod.t1.users", `{"op":"login"}`)
	w.upstream("prod.t1.files", `{"op":"drop","files":[{"id":9007199254740993},{"id":2}]}`)
	const want = "2 purged; 3 active; 9007199254740993 purged"
	w.awaitRows(want, fileStatuses)
	w.wantKeys("t1/c")
	w.receipt(events.ReceiptFilePurged, "2")
	w.receipt(events.ReceiptFilePurged, "9007199254740993")

	again, err := w.operator().Replay(t.Context(), consumer.ReplayOptions{})
	if err != nil || again.New+again.DeadLetters > 0 {
		t.Errorf("a replay of what is applied gave %+v, %v", again, err)
	}
	w.loseSchema(p)
	_, err = w.operator().Replay(t.Context(), consumer.ReplayOptions{})
	w.must(err)
	w.want(want, fileStatuses)
}

func TestAnUnreadSourceMessageStopsAClaim(t *testing.T) {
	w := newWorld(t)
	w.withUpstreamFiles()
	w.start().stop()
	w.bucket.Put("t1/a")
	w.publish("file.deleted", `"file_id":1,"key":"t1/a"`)
	w.upstream("prod.t1.trash", `{"op":"undo","id":1}`)
	keep, err := w.js.Consumer(t.Context(), "PROD", "reaper-keep")
	w.must(err)
	held, err := keep.Next(jetstream.FetchMaxWait(time.Minute))
	w.must(err)
	w.start()
	w.awaitWait("1", "intake_behind")
	w.must(held.Nak())
	w.awaitStatus("1", "active")
	w.wantKeys("t1/a")
}

func TestASourceMessageThatLeavesUnreadIsAGap(t *testing.T) {
	w := newWorld(t)
	w.withUpstreamFiles()
	w.start().stop()
	w.upstream("prod.t1.trash", `{"op":"undo","id":1}`)
	prod, err := w.js.Stream(t.Context(), "PROD")
	w.must(err)
	w.must(prod.Purge(t.Context()))
	w.publish("file.deleted", `"file_id":1,"key":"t1/a"`)
	w.start()
	w.awaitWait("1", "history_gap")
}

func TestAFailedProgramBlocksAsItsEventWouldUntilItIsMended(t *testing.T) {
	w := newWorld(t)
	w.withUpstreamFiles()
	w.start().stop()
	w.bucket.Put("t1/a", "t2/b")
	w.publish("file.deleted", `"file_id":1,"key":"t1/a"`)
	w.publish("file.deleted", `"tenant_id":"t2","file_id":2,"key":"t2/b"`)
	const original = `{"op":"undo", "id":"1"}`
	w.upstream("prod.t1.trash", original)
	w.start()
	w.awaitRows("unreadable_event 2", waitsByReason)
	w.want("file.restored prod.t1.trash "+original, `SELECT subject, source, convert_from(body, 'UTF8') FROM reaper.dead_letters`)

	if err := w.operator().Retry(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "sources[2]") {
		t.Fatalf("a retry under the same program: %v", err)
	}
	w.cfg.Sources = []config.Source{{Subject: "prod.t1.>", Event: "file.restored", JQ: `{tenant_id: "t1", file_id: .id}`}}
	w.must(w.operator().Retry(t.Context(), 1))
	w.awaitRows("1 active; 2 purged", fileStatuses)
	w.wantKeys("t1/a")
}

func TestTheRefusedEventsOfOneMessageShareALetterAndTheOthersApply(t *testing.T) {
	w := newWorld(t)
	w.cfg.Sources = []config.Source{
		{Subject: "uploads", Event: "file.created", JQ: `.[] | {tenant_id: "t1", file_id: .id, key: .path, size_bytes: .size}`},
		{Subject: "uploads", Event: "share.created", JQ: `error("no shares yet")`},
	}
	w.start()
	w.bucket.Put("t1/a", "t1/b", "t1/other")
	w.upstream("uploads", `[{"id":"a","path":"t1/a","size":-1},{"id":"ok","path":"t1/ok"},{"id":"b","path":"t1/b","size":-1}]`)
	for _, name := range []string{"a", "b", "other"} {
		w.publish("file.deleted", `"file_id":"copy-%[1]s","key":"t1/%[1]s"`, name)
	}
	w.awaitStatus("copy-other", "purged")
	w.awaitRows("unreadable_event 2", waitsByReason)
	w.want("file.created; share.created", `SELECT subject FROM reaper.dead_letters ORDER BY 1`)

	w.cfg.Sources = []config.Source{{Subject: "uploads", Event: "file.created", JQ: `.[] | {tenant_id: "t1", file_id: .id, key: .path}`}}
	var letter int64
	w.must(w.db.Get(&letter, `SELECT id FROM reaper.dead_letters WHERE subject = 'file.created'`))
	w.must(w.operator().Retry(t.Context(), letter))
	w.awaitStatus("copy-a", "purged")
	w.awaitStatus("copy-b", "purged")
	w.wantKeys("t1/a", "t1/b")
	w.want("a 1; b 1; ok 1", `SELECT detail->>'file_id' AS file, count(*) FROM reaper.audit WHERE action = 'file.created' GROUP BY 1 ORDER BY 1`)
}

func TestAFailedRegistrationBlocksTheKeysThatItsMessageHolds(t *testing.T) {
	w := newWorld(t)
	w.cfg.Sources = []config.Source{{Subject: "uploads", Event: "file.created", JQ: `error("broken")`}}
	w.start()
	w.bucket.Put("t1/a", "t1/b")
	w.upstream("uploads", `{"blob":{"path":"t1/a"}}`)
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.publish("file.deleted", `"file_id":"b","key":"t1/b"`)
	w.awaitStatus("b", "purged")
	w.awaitWait("a", "unreadable_event")
}

func TestWhatReaperPublishesIsNeverMapped(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.Grace = time.Hour
	// The application uses one of Reaper's own subjects, and the wildcard matches the others.
	w.cfg.Sources = []config.Source{{Subject: "file.*", Event: "file.deleted",
		JQ: `select($subject == "file.deleted") | {tenant_id: "t1", file_id: .fileId, key: .storageKey}`}}
	w.start()
	w.upstream("file.deleted", `{"fileId":"mapped","storageKey":"t1/a"}`)
	w.db.MustExec(`SELECT reaper.enqueue('file.deleted', '{"tenant_id":"t1","file_id":"enqueued","key":"t1/b"}')`)
	w.must(w.operator().Publish(t.Context(), events.FileDeleted{Meta: events.Meta{TenantID: "t1"}, FileID: "command", Key: "t1/c"}))
	w.awaitRows("command soft_deleted; enqueued soft_deleted; mapped soft_deleted", fileStatuses)
	w.publish("file.restored", `"file_id":"mapped"`)
	w.awaitStatus("mapped", "active")
	w.applied()
	w.want("0", `SELECT count(*) FROM reaper.dead_letters`)
}

func TestASourceThatIsAddedLaterMissesNoRestore(t *testing.T) {
	w := newWorld(t)
	w.withUpstreamFiles()
	all := w.cfg.Sources
	all[2].Subject = all[0].Subject // The consumer's filter then stays as it is.
	w.cfg.Sources = all[:1]
	p := w.start()
	w.bucket.Put("t1/a", "t1/b")
	w.upstream("prod.t1.files", `{"op":"drop","files":[{"id":1,"path":"t1/a"},{"id":2,"path":"t1/b"}]}`)
	w.upstream("prod.t1.files", `{"op":"undo","id":1}`)
	w.awaitRows("2", `SELECT sequence FROM reaper.marks WHERE stream = 'PROD'`)
	p.stop()

	w.cfg.Sources = all
	p = w.start()
	w.awaitWait("1", "history_gap")
	w.wantResumeRefused()
	w.replay(consumer.ReplayOptions{FromSeq: 1})
	w.resume("")
	w.awaitRows("1 active; 2 purged", fileStatuses)
	w.wantKeys("t1/a")

	p.stop()
	w.start()
	w.want("0", `SELECT count(*) FROM reaper.gaps WHERE resolved_at IS NULL`)
}

func TestAStreamThatAppearsUnderASourceIsRead(t *testing.T) {
	w := newWorld(t)
	capture := func(name, subject string) {
		_, err := w.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{subject}})
		w.must(err)
	}
	capture("EU", "app.eu.>")
	w.cfg.Sources = []config.Source{{Subject: "app.*.recovered", Event: "file.restored", JQ: `{tenant_id: "t1", file_id: .id}`}}
	w.start()
	w.bucket.Put("t1/a")
	capture("US", "app.us.>")
	w.upstream("app.us.recovered", `{"id":1}`)
	w.publish("file.deleted", `"file_id":1,"key":"t1/a","time":%s`, stamp(-time.Hour))
	w.publish("file.deleted", `"file_id":2,"key":"t1/b"`)
	w.awaitStatus("2", "purged")
	w.awaitStatus("1", "active")
	w.wantKeys("t1/a")
}
