package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/internal/tables"
	"github.com/reaper/reaper/store"
)

func (w *world) wantSaid(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Errorf("%q does not say %q", text, part)
		}
	}
}

// follow publishes the event of a step.
func (w *world) follow(step handlers.Step) {
	w.t.Helper()
	if step.Command.Args[0] != "publish" {
		w.t.Fatalf("%s publishes nothing", step.Command)
	}
	w.publishRaw(&nats.Msg{Subject: step.Command.Args[1], Data: []byte(step.Command.Input)})
}

func timelineOf(s handlers.Story, prefix string) []string {
	var lines []string
	for _, m := range s.Timeline {
		if strings.HasPrefix(m.What, prefix) {
			lines = append(lines, m.What+" "+m.Detail)
		}
	}
	return lines
}

func aboutProject(id string) handlers.Question { return handlers.Question{Tenant: "t1", ProjectID: id} }

func TestExplainAndAuditAProject(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/a", "t1/b", "t1/out/try1/0.ts")
	tick()
	w.publish("file.created", `"file_id":"a","project_id":"p","key":"t1/a","size_bytes":3`)
	w.publish("file.created", `"file_id":"b","project_id":"other","key":"t1/b","size_bytes":5`)
	w.publish("hold.placed", `"hold_id":"on-a","file_id":"a"`)
	w.publish("hold.placed", `"hold_id":"on-b","file_id":"b"`)
	w.applied()
	w.explain(aboutProject("p"), handlers.Active)

	w.publish("transcode.failed", `"file_id":"a","attempt_id":"try1","outputs":[{"prefix":"t1/out/try1"}]`)
	w.publish("project.deleted", `"project_id":"p"`)
	w.publish("project.deleted", `"project_id":"typo"`)
	w.awaitWait("a", "hold")
	w.applied()
	whole := w.explain(aboutProject("p"), handlers.Waiting).Whole
	wantEach(t, whole.NotGone, func(s handlers.Story) string { return string(s.Kind) }, "file", "transcode")
	wantEach(t, whole.Holds, func(h store.Hold) string { return h.ID }, "on-a")
	if whole.Usage.Trashed != 3 || whole.Usage.Used != 3 {
		t.Errorf("usage: %+v", whole.Usage)
	}

	w.publish("hold.released", `"hold_id":"on-a"`)
	w.idle()
	w.wantSaid(w.explain(verified(aboutProject("p")), handlers.Gone).Summary, "no event named cannot be checked")
	w.explain(aboutProject("typo"), handlers.Unknown)
	w.bucket.Put("t1/out/try1/1.ts")
	w.wantSaid(w.explain(verified(aboutProject("p")), handlers.Remains).Summary, "t1/out/try1/1.ts")

	var actions []string
	for rows, err := range w.operator().Reports().Audit(t.Context(), store.AuditFilter{ProjectID: "p"}, 0) {
		w.must(err)
		for _, row := range rows {
			actions = append(actions, row.Action)
		}
	}
	wantEach(t, slices.Sorted(slices.Values(actions)), strings.TrimSpace, "file.created", "file.purged", "file.soft_deleted",
		"hold.placed", "project.deleted", "project.purged", "transcode.cleaned", "transcode.failed")
}

func TestAProjectHasAnUploadThatSharesItsFilesID(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("file.created", `"file_id":"a","project_id":"p","key":"t1/a"`)
	w.publish("upload.started", `"upload_id":"a","file_id":"a","staging_key":"t1/tmp/a","reserved_bytes":5`)
	w.applied()
	if usage := w.explain(aboutProject("p"), handlers.Active).Whole.Usage; usage.Reserved != 5 {
		t.Errorf("usage: %+v, want the upload's 5 reserved bytes", usage)
	}
}

func TestFindCountsAllMatchesAndKnowsHoldsAndProjects(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publishMany(120, "file.created", `"tenant_id":"n%03[1]d","file_id":"1","key":"n%03[1]d/a"`)
	w.publish("file.created", `"file_id":"f","project_id":"case","key":"t1/a"`)
	w.publish("hold.placed", `"tenant_id":"t2","hold_id":"case"`)
	w.applied()
	reports, titles := w.operator().Reports(), map[string]bool{}
	for offset, want := range map[int]int{0: 100, 100: 20, 200: 0} {
		found, err := reports.Find(t.Context(), "1", offset, 100)
		if err != nil || found.Total != 120 || len(found.Page) != want {
			t.Fatalf("from %d: %d of %d, %v", offset, len(found.Page), found.Total, err)
		}
		for _, m := range found.Page {
			titles[m.Title()] = true
		}
	}
	if len(titles) != 120 {
		t.Errorf("the pages have %d distinct matches", len(titles))
	}
	found, err := reports.Find(t.Context(), "case", 0, 10)
	w.must(err)
	wantEach(t, found.Page, handlers.Match.Title, "Project case of tenant t1", "Hold case of tenant t2")
}

func TestExplainNamesAnOutageAndWhatIsEnqueued(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.publish("file.created", `"file_id":"f1","key":"t1/a"`)
	w.publish("file.created", `"file_id":"f2","key":"t1/b"`)
	w.publish("file.deleted", `"file_id":"due","key":"t1/c","grace":"3s"`)
	w.applied()
	p.stop()
	w.db.MustExec(`SELECT reaper.enqueue('file.deleted', '{"tenant_id":"t1","file_id":"f1"}')`)
	w.await("the file is overdue", func() bool { return strings.Contains(w.ask(aboutFile("due")).Stories[0].Next, "free worker") })
	if x := w.explain(aboutFile("f2"), handlers.Active); x.Summary != "Not deleted. The file is active." {
		t.Errorf("with nothing enqueued and NATS up: %q", x.Summary)
	}

	w.nats.Stop()
	for _, q := range []handlers.Question{aboutFile("f1"), {Key: "t1/a"}, {Tenant: "t1"}} {
		w.wantSaid(w.explain(q, handlers.Active).Summary, "not yet applied: file.deleted", "NATS does not answer")
	}
	x := w.explain(aboutFile("due"), handlers.Waiting)
	w.wantSaid(x.Summary, "NATS does not answer")
	wantEach(t, x.Stories, func(s handlers.Story) string { return s.Next }, "The purge is due, but no worker can get it until NATS answers.")
}

func TestExplainShowsHoldsOfEveryScopeAndTheirReleases(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("file.created", `"file_id":"f1","project_id":"p","key":"t1/a"`)
	w.publish("hold.placed", `"hold_id":"f","file_id":"f1","reason":"audit"`)
	w.publish("hold.placed", `"hold_id":"p","project_id":"p"`)
	w.publish("hold.placed", `"hold_id":"t"`)
	w.publish("hold.placed", `"hold_id":"elsewhere","project_id":"q"`)
	w.applied()
	w.publish("file.deleted", `"file_id":"f1"`)
	w.publish("hold.released", `"hold_id":"f","file_id":"f2"`)
	for _, id := range []string{"f", "p", "t", "elsewhere"} {
		w.publish("hold.released", `"hold_id":%q`, id)
	}
	w.awaitStatus("f1", "purged")
	w.publish("hold.placed", `"hold_id":"afterwards"`)
	w.applied()
	wantEach(t, timelineOf(w.explain(aboutFile("f1"), handlers.Gone).Stories[0], "hold."), strings.TrimSpace,
		"hold.placed hold f: audit", "hold.placed hold p on project p", "hold.placed hold t on the whole tenant",
		"hold.released hold f", "hold.released hold p", "hold.released hold t")
}

func TestExplainAKeyThatWasStoredAgain(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.TranscodeSafety = time.Hour
	w.start()
	for _, id := range []string{"a", "b", "c", "d"} {
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%[1]s"`, id)
	}
	w.publish("file.deleted", `"file_id":"video","key":"t1/v","derivatives":[{"prefix":"t1/hls/video"}]`)
	w.awaitRows("5", `SELECT count(*) FROM reaper.file_status WHERE status = 'purged'`)
	x := w.explain(aboutFile("video"), handlers.Gone)
	w.wantSaid(x.Summary, "a second pass over its prefixes")
	w.wantSaid(x.Stories[0].Guards[0].Detail, "for the second pass")

	w.bucket.Put("t1/a", "t1/b", "t1/c", "t1/d")
	tick()
	w.publish("file.deleted", `"file_id":"a2","key":"t1/a","grace":"soon"`)
	w.publish("object.superseded", `"key":"t1\/b","grace":"soon"`)
	w.publish("file.created", `"file_id":"d2","key":"t1/d"`)
	w.applied()
	for key, subject := range map[string]string{"t1/a": "file.deleted", "t1/b": "object.superseded"} {
		letters := w.explain(handlers.Question{Key: key}, handlers.Remains).DeadLetters
		wantEach(t, letters, func(d store.Letter) string { return d.Subject }, subject)
	}
	s := w.explain(verified(aboutFile("d")), handlers.Remains).Stories[0]
	w.wantSaid(s.Next, "in use by file d2")
	wantEach(t, s.Steps, commandOf)

	x = w.explain(aboutFile("c"), handlers.Gone)
	w.wantSaid(x.Summary, "storage was not asked")
	wantEach(t, x.Steps, commandOf, "reaper explain --tenant t1 --file c --verify")
	for _, q := range []handlers.Question{{Key: "t1/c"}, aboutFile("c")} {
		x = w.explain(verified(q), handlers.Remains)
		w.wantSaid(x.Summary, "storage holds t1/c")
		wantEach(t, x.Stories[0].Artifacts, handlers.Fate.Tag, "still_stored")
		wantEach(t, x.Stories[0].Steps, commandOf, fmt.Sprintf(
			`printf %%s '{"tenant_id":"t1","bucket":%q,"key":"t1/c"}' | reaper publish object.superseded`, w.bucket.Name))
	}
	w.follow(x.Stories[0].Steps[0])
	w.await("the step has removed the object", func() bool { return !w.bucket.Has("t1/c") })
	w.explain(verified(aboutFile("c")), handlers.Gone)
}

func TestExplainAnErasedTenant(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/copied", "t1/by-id")
	tick()
	w.publish("file.deleted", `"file_id":"copied","key":"t1/copied","time":%s`, stamp(-time.Hour))
	w.publish("file.deleted", `"file_id":"by-id"`)
	w.awaitStatus("copied", "purged")
	w.awaitWait("by-id", "unregistered")
	w.explain(aboutFile("by-id"), handlers.Waiting)
	wantEach(t, w.explain(aboutFile("copied"), handlers.Remains).Stories[0].Steps, commandOf,
		"reaper purge --tenant t1 --file copied --written-before TIME")

	w.publish("tenant.deleted", ``)
	w.awaitRows("purged", tenantStatus)
	w.wantKeys()
	t1 := handlers.Question{Tenant: "t1"}
	for _, q := range []handlers.Question{t1, aboutFile("copied"), aboutFile("by-id"), {Key: "t1/copied"}, {Key: "t1/"}} {
		w.explain(q, handlers.Gone)
		w.explain(verified(q), handlers.Gone)
	}
	w.explain(handlers.Question{Key: "t1/typo"}, handlers.Unknown)
	w.explain(verified(handlers.Question{Key: "t1/typo"}), handlers.Unknown)
	x := w.explain(t1, handlers.Gone)
	wantEach(t, x.Whole.NotGone, handlers.Story.Title)
	wantEach(t, x.Stories, handlers.Story.LongTitle, "tenant t1")
	wantEach(t, x.Stories[0].Artifacts, handlers.Fate.RoleName, "namespace", "multipart")

	w.bucket.Put("t1/back")
	w.explain(verified(handlers.Question{Key: "t1/back"}), handlers.Remains)
	w.wantSaid(w.explain(verified(t1), handlers.Remains).Stories[0].Steps[0].Command.Input, `"key":"t1/back"`)
}

func TestExplainInASharedNamespaceWithUniqueKeys(t *testing.T) {
	w := newWorld(t)
	w.cfg.Buckets[0].Namespace, w.cfg.Buckets[0].UniqueKeys = "blobs/", true
	w.start()
	w.bucket.Put("blobs/unnamed")
	w.publish("file.deleted", `"tenant_id":"default","file_id":"a","key":"blobs/never-there","size_bytes":700`)
	w.publish("file.deleted", `"file_id":"by-id"`)
	w.applied()
	w.publish("tenant.deleted", `"tenant_id":"default"`)
	w.publish("tenant.deleted", ``)
	w.awaitRows("purged; purged", tenantStatus)
	for _, q := range []handlers.Question{{}, {Verify: true}} {
		summary := w.explain(q, handlers.Gone).Summary
		w.wantSaid(summary, "objects there that no event named cannot be checked")
		if strings.Contains(summary, "cleaned") || strings.Contains(summary, "of this tenant") {
			t.Errorf("%q claims too much", summary)
		}
	}
	w.explain(aboutFile("by-id"), handlers.Waiting)
	w.explain(handlers.Question{Tenant: "t1"}, handlers.Waiting)

	s := w.explain(handlers.Question{FileID: "a"}, handlers.Gone).Stories[0]
	wantEach(t, timelineOf(s, "file.purged"), strings.TrimSpace,
		"file.purged 1 key deleted, with no look at whether each existed, 700 bytes declared")
	w.wantSaid(s.Artifacts[0].Note(), "did not look whether it existed")
}

func TestExplainSaysWhoNamesAKey(t *testing.T) {
	w := newWorld(t)
	w.db.MustExec(`CREATE TABLE used (key text); INSERT INTO used VALUES ('t1/album'), ('t2');
		CREATE TABLE avatars (id int PRIMARY KEY, key text); INSERT INTO avatars VALUES (1, 't1/row');
		CREATE TABLE logos (id int PRIMARY KEY, key text)`)
	w.cfg.Buckets[0].References = []string{`SELECT key FROM logos WHERE key = ANY($1)`, `SELECT key FROM used WHERE key = ANY($1)`}
	w.cfg.Buckets[0].Tables = []tables.Table{{Name: "logos", Key: "key"}, {Name: "avatars", Key: "key"}}
	w.start()
	w.want("true", `SELECT reaper.pin($1, 't1/pinned', '1h')`, w.bucket.Name)
	w.publish("file.created", `"file_id":"other","key":"t1/shared"`)
	w.applied()
	for key, holder := range map[string]string{
		"t1/shared": "file other of tenant t1", "t1/pinned": "a pin until 20", "t1/row": "a row of table avatars",
		"t1/album/1": "references query 2 (which names the folder t1/album/)",
	} {
		id := strings.ReplaceAll(key, "/", "-")
		w.publish("file.deleted", `"file_id":%q,"key":%q,"derivatives":[{"key":"t1/thumbs/%[1]s"}]`, id, key)
		w.awaitStatus(id, "purged")
		artifacts := w.explain(aboutFile(id), handlers.Remains).Stories[0].Artifacts
		w.wantSaid(artifacts[0].Note(), "referenced: in use by "+holder)
		w.wantSaid(artifacts[1].Note(), "it stays with "+key)
		w.wantSaid(w.explain(handlers.Question{Key: key}, handlers.Active).Summary, strings.TrimSuffix(holder, " of tenant t1"))
	}

	since := moment()
	w.publish("file.deleted", `"file_id":"other","key":"t1/wrong","grace":"1h"`)
	w.applied()
	w.publish("deletions.undone", `"since":%q`, since.Format(time.RFC3339Nano))
	w.applied()
	w.wantSaid(w.explain(handlers.Question{Key: "t1/wrong"}, handlers.Unknown).Summary, "No event that stands")

	w.doctor().has("bucket/references ok: Query 2", "")
	w.publish("file.created", `"tenant_id":"t2","file_id":"f","key":"t2/a"`)
	w.applied()
	w.doctor().has("bucket/references ok: Query 1", "").has("bucket/references warning: Query 2", `"t2", which is a whole namespace`)
}

func TestExplainExpeditedRetriedAndAbandonedCleanups(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/copied", "t1/stuck")
	tick()
	w.publish("file.deleted", `"id":"d1","file_id":"copied","key":"t1/copied","grace":"1h","time":%s`, stamp(-time.Hour))
	w.applied()
	wantEach(t, w.explain(aboutFile("copied"), handlers.Waiting).Stories[0].Steps, commandOf,
		"reaper restore --tenant t1 --file copied", "reaper purge --tenant t1 --file copied")
	const expedite = `"kind":"file","name":"copied","deletion":"d1"`
	w.publish("cleanup.expedited", expedite)
	w.awaitStatus("copied", "purged")
	w.publish("hold.placed", `"hold_id":"h","file_id":"copied"`)
	w.applied()
	w.publish("cleanup.expedited", expedite+`,"written_before":%s`, stamp(0))
	w.applied()
	x := w.explain(aboutFile("copied"), handlers.Waiting)
	w.wantSaid(x.Summary, "the retry pass over what was kept as rewritten waits for: hold")
	orders := timelineOf(x.Stories[0], "cleanup.")
	w.wantSaid(orders[0], "an operator ended the grace period")
	w.wantSaid(orders[1], "written before")
	w.publish("hold.released", `"hold_id":"h"`)
	w.idle()
	w.explain(verified(aboutFile("copied")), handlers.Gone)

	w.inject(refuse(isDelete))
	w.publish("file.deleted", `"file_id":"stuck","project_id":"p","key":"t1/stuck"`)
	w.publish("file.deleted", `"file_id":"keyless"`)
	w.publish("upload.started", `"upload_id":"u1","file_id":"parts","key":"t1/parts","multipart_id":%q,`+
		`"reserved_bytes":5,"expires_at":%s`, w.bucket.StartMultipart("t1/parts", 1), stamp(time.Hour))
	w.publish("upload.abandoned", `"upload_id":"u1"`)
	w.applied()
	w.publish("cleanup.abandoned", `"kind":"upload","name":"u1","note":"no access"`)
	w.awaitWait("stuck", "storage_error")
	for _, id := range []string{"stuck", "keyless"} {
		w.publish("cleanup.abandoned", `"kind":"file","name":%q,"note":"no access"`, id)
	}
	w.idle()
	w.inject(nil)
	for _, q := range []handlers.Question{
		aboutFile("keyless"), aboutFile("parts"), {Key: "t1/stuck"}, aboutProject("p"), {Tenant: "t1"}, aboutFile("stuck"),
	} {
		x = w.explain(q, handlers.Remains)
		w.wantSaid(x.Summary, "abandoned", "no access")
		said := x.Summary
		for _, s := range x.Stories {
			said += fmt.Sprint(s.Next, s.Why(), timelineOf(s, ""))
			for _, f := range s.Artifacts {
				said += f.Note()
			}
		}
		if strings.Contains(said, "version") {
			t.Errorf("%s: %q speaks of versions, and the bucket keeps none", q.Title(), said)
		}
		x = w.explain(verified(q), handlers.Remains)
	}
	wantEach(t, x.Stories[0].Artifacts, fateOf, "t1/stuck kept abandoned")
	wantEach(t, timelineOf(x.Stories[0], "cleanup."), strings.TrimSpace,
		"cleanup.abandoned an operator closed the cleanup without a delete: no access")
	w.follow(x.Stories[0].Steps[0])
	w.await("the step has removed the object", func() bool { return !w.bucket.Has("t1/stuck") })
	w.explain(verified(aboutFile("stuck")), handlers.Remains)
	w.follow(w.ask(aboutFile("keyless")).Stories[0].Steps[0])
	w.awaitWait("keyless", "unregistered")
}

func TestAScopeIsNotGoneWhileAnUndoneTranscodeHasOutputs(t *testing.T) {
	for namespace, ofTenant := range map[string]handlers.Verdict{"t1/": handlers.Remains, "{tenant}/": handlers.Gone} {
		t.Run(namespace, func(t *testing.T) {
			w := newWorld(t)
			w.cfg.Buckets[0].Namespace = namespace
			w.start()
			w.bucket.Put("t1/a", "t1/out/try1/0.ts")
			tick()
			w.publish("file.created", `"file_id":"a","project_id":"p","key":"t1/a"`)
			w.publish("file.deleted", `"file_id":"b","project_id":"other","key":"t1/b"`)
			w.publish("hold.placed", `"hold_id":"h"`)
			w.applied()
			since := moment()
			w.publish("transcode.failed", `"file_id":"a","attempt_id":"try1","outputs":[{"prefix":"t1/out/try1"}]`)
			w.applied()
			w.publish("deletions.undone", `"since":%q`, since.Format(time.RFC3339Nano))
			w.applied()
			w.publish("hold.released", `"hold_id":"h"`)
			w.publish("project.deleted", `"project_id":"p"`)
			w.idle()
			w.wantKeys("t1/out/try1/0.ts")
			wantEach(t, w.explain(aboutProject("p"), handlers.Remains).Whole.NotGone,
				func(s handlers.Story) string { return string(s.Kind) }, "transcode")
			w.wantSaid(w.explain(verified(aboutProject("p")), handlers.Remains).Summary, "t1/out/try1/0.ts")
			w.explain(aboutProject("other"), handlers.Gone)

			w.publish("tenant.deleted", ``)
			w.awaitRows("purged", tenantStatus)
			w.explain(handlers.Question{Tenant: "t1"}, ofTenant)
			w.explain(handlers.Question{Tenant: "t1", Verify: true}, ofTenant)
		})
	}
}
