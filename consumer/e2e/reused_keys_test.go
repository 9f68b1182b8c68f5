package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/handlers"
)

// startPaused starts a service whose deletions stay in their grace until finishPaused.
func (w *world) startPaused() {
	w.t.Helper()
	w.start()
	w.must(w.operator().Pause(w.t.Context(), ""))
}

func (w *world) finishPaused() {
	w.t.Helper()
	w.applied()
	w.resume("")
	w.idle()
	w.want("0", `SELECT count(*) FROM reaper.dead_letters`)
}

// putBetween stores objects later than every event so far, and earlier than the next.
func (w *world) putBetween(keys ...string) {
	w.t.Helper()
	tick()
	w.bucket.Put(keys...)
	tick()
}

// wantOrigin checks what explain says of one key of a file: its fate, the event that gave it, and words of the rule.
func (w *world) wantOrigin(x handlers.Explanation, key, fate, eventID, rule string) {
	w.t.Helper()
	fates := x.Stories[0].Artifacts
	i := slices.IndexFunc(fates, func(f handlers.Fate) bool { return f.Key == key })
	if i < 0 {
		w.t.Fatalf("explain does not list %s: %+v", key, fates)
	}
	if f := fates[i]; f.Fate != fate || f.GivenBy.EventID != eventID || !strings.Contains(f.Rule, rule) {
		w.t.Errorf("explain says %+v, want %s, given by %s, with %q", f, fate, eventID, rule)
	}
}

func TestADeletionThatWasTakenBackLeavesNoKeyForTheNext(t *testing.T) {
	w := newWorld(t)
	w.startPaused()
	var staying []string
	deleteWrongKey := func(file string) {
		keys := []string{"t1/wrong/" + file, "t1/wrong-hls/" + file + "/0.ts"}
		staying = append(staying, keys...)
		w.putBetween(append(keys, "t1/right/"+file)...)
		w.publish("file.deleted", `"id":"bad","file_id":%q,"key":"t1/wrong/%[1]s",
			"derivatives":[{"prefix":"t1/wrong-hls/%[1]s"}]`, file)
	}
	taken := stamp(0)
	deleteWrongKey("rolled-back")
	w.publish("snapshot.restored", `"snapshot_id":"s","taken_at":%s,"expires_at":%[1]s`, taken)
	deleteWrongKey("restored")
	w.publish("file.restored", `"file_id":"restored"`)
	since := moment()
	deleteWrongKey("undone")
	w.applied()
	w.wantUndo(consumer.UndoOptions{Since: since}, 1)
	tick()

	files := []string{"rolled-back", "restored", "undone"}
	for _, file := range files {
		w.publish("file.deleted", `"id":"good","file_id":%q,"key":"t1/right/%[1]s"`, file)
	}
	w.applied()
	for i, by := range []string{"snapshot.restored", "file.restored", "deletions.undone"} {
		x := w.explain(aboutFile(files[i]), handlers.Waiting)
		w.wantOrigin(x, "t1/right/"+files[i], "waiting", "good", "")
		w.wantOrigin(x, "t1/wrong/"+files[i], "spared", "bad", "taken back by "+by)
	}
	w.finishPaused()
	w.wantKeys(staying...)
	x := w.explain(aboutFile("undone"), handlers.Gone)
	w.wantOrigin(x, "t1/wrong/undone", "spared", "bad", "taken back")
	if !strings.Contains(x.Notes[0], "spared") {
		t.Errorf("the file is called gone with no word of the key that stays: %q", x.Notes)
	}
}

func TestWhatAnUndoneEventNamedDoesNotGoWithALaterOne(t *testing.T) {
	w := newWorld(t)
	w.startPaused()
	w.putBetween("t1/wrong", "t1/own", "t1/avatar", "t1/wrong-thumb", "t1/other")
	w.publish("file.created", `"file_id":"member","project_id":"p","key":"t1/own"`)
	since := moment()
	w.publish("file.deleted", `"file_id":"member","key":"t1/wrong"`)
	w.publish("file.deleted", `"file_id":"unknown","key":"t1/other"`)
	w.publish("object.superseded", `"key":"t1/avatar","derivatives":[{"key":"t1/wrong-thumb"}]`)
	w.applied()
	w.wantUndo(consumer.UndoOptions{Since: since}, 3)
	tick()

	w.publish("project.deleted", `"project_id":"p"`)
	w.publish("object.superseded", `"key":"t1/avatar"`)
	w.publish("file.deleted", `"file_id":"unknown"`)
	w.applied()
	w.resume("")
	w.receipt("project.purged", "")
	w.awaitRows("unregistered", `SELECT reason FROM reaper.cleanups`)
	w.wantKeys("t1/wrong", "t1/wrong-thumb", "t1/other")
}

func TestAFormerKeyGoesWithItsFileUnlessItWasWrittenAgain(t *testing.T) {
	w := newWorld(t)
	w.start()
	register := func(file, name string) {
		w.putBetween("t1/"+name, "t1/pages/"+name+"/1.png")
		w.publish("file.created", `"id":%q,"file_id":%q,"project_id":%[2]q,"key":"t1/%[1]s",
			"derivatives":[{"prefix":"t1/pages/%[1]s"}]`, name, file)
	}
	for _, version := range []string{"v1", "v2", "v3"} {
		register("versioned", version)
	}
	var staying []string
	for _, file := range []string{"moved", "member"} {
		register(file, file+"-scan")
		register(file, file+"-filed")
		// Another object takes the name that the file left.
		taken := []string{"t1/" + file + "-scan", "t1/pages/" + file + "-scan/1.png"}
		w.putBetween(taken...)
		staying = append(staying, taken...)
	}
	w.applied()
	x := w.explain(aboutFile("versioned"), handlers.Active)
	w.wantOrigin(x, "t1/v1", "in_use", "v1", "object.superseded with this file_id")
	w.wantOrigin(x, "t1/v3", "in_use", "v3", "")
	detail := func(m handlers.Moment) string { return m.Detail }
	wantEach(t, x.Stories[0].Timeline, detail, "key t1/v1", "key t1/v2", "key t1/v3")

	w.publish("file.deleted", `"file_id":"versioned"`)
	w.publish("file.deleted", `"file_id":"moved","key":"t1/moved-filed"`)
	w.publish("project.deleted", `"project_id":"member"`)
	w.idle()
	w.wantKeys(staying...)
	w.wantKept(w.receipt("file.purged", "versioned"))
	x = w.explain(aboutFile("moved"), handlers.Remains)
	w.wantOrigin(x, "t1/moved-scan", "kept", "moved-scan", "a former key")
}

func TestADeletionByIDAloneKnowsTheKeyOfOneThatWasRestored(t *testing.T) {
	w := newWorld(t)
	w.startPaused()
	trash := func(file string) {
		w.putBetween("t1/"+file, "t1/thumbs/"+file)
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%[1]s","derivatives":[{"key":"t1/thumbs/%[1]s"}]`, file)
	}
	taken := stamp(0)
	trash("rolled-back")
	w.publish("snapshot.restored", `"snapshot_id":"s","taken_at":%s,"expires_at":%[1]s`, taken)
	for _, file := range []string{"by-id", "by-key", "kept"} {
		trash(file)
		w.publish("file.restored", `"file_id":%q`, file)
	}
	w.publish("file.deleted", `"file_id":"rolled-back"`)
	w.publish("file.deleted", `"file_id":"by-id"`)
	w.publish("file.deleted", `"file_id":"by-key","key":"t1/by-key"`)
	w.finishPaused()
	w.wantKeys("t1/kept", "t1/thumbs/kept")
}

func TestARegistrationThatArrivesLateIsStillDeleted(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.putBetween("t1/by-id", "t1/by-key", "t1/by-key.thumb", "t1/member", "t2/member", "t1/bystander")
	registered := stamp(0)
	tick()
	w.publish("file.deleted", `"file_id":"by-id"`)
	w.publish("file.deleted", `"file_id":"by-key","key":"t1/by-key"`)
	w.publish("project.deleted", `"project_id":"p"`)
	w.publish("tenant.deleted", `"tenant_id":"t2"`)
	w.awaitWait("by-id", "unregistered")
	w.awaitStatus("by-key", "purged")
	w.receipt("project.purged", "")
	w.receipt("tenant.purged", "")

	w.publish("file.created", `"file_id":"by-id","key":"t1/by-id"`)
	w.publish("file.created", `"file_id":"by-key","key":"t1/by-key","time":%s,
		"derivatives":[{"key":"t1/by-key.thumb"}]`, registered)
	w.publish("file.created", `"file_id":"member","project_id":"p","key":"t1/member","time":%s`, registered)
	w.publish("file.created", `"tenant_id":"t2","file_id":"member","key":"t2/member","time":%s`, registered)
	w.idle()
	w.wantKeys("t1/bystander")
	w.want("purged", `SELECT DISTINCT status FROM reaper.file_status`)
}

func TestASupersededObjectKeepsTheDerivativesThatWereWrittenAgain(t *testing.T) {
	w := newWorld(t)
	w.startPaused()
	w.putBetween("t1/v1", "t1/720p", "t1/480p", "t1/hls/v1/0.ts", "t1/hls/v1/1.ts")
	w.publish("object.superseded", `"key":"t1/v1",
		"derivatives":[{"key":"t1/720p"},{"key":"t1/480p"},{"prefix":"t1/hls/v1"}]`)
	w.putBetween("t1/720p", "t1/hls/v1/0.ts")
	w.finishPaused()
	w.wantKeys("t1/720p", "t1/hls/v1/0.ts")
	w.wantKept(w.receipt("object.purged", ""), "t1/720p rewritten", "t1/hls/v1/0.ts rewritten")
}

func TestAFilesPrefixLosesALateSegmentAndKeepsWhatCameLongAfter(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.TranscodeSafety = time.Hour
	w.startPaused()
	deleted := time.Now().Add(-3 * time.Hour)
	at := func(d time.Duration) string { return deleted.Add(d).UTC().Format(time.RFC3339) }
	for _, file := range []string{"quiet", "transcoded"} {
		w.putDated("t1/"+file, deleted.Add(-time.Hour))
		w.putDated("t1/hls/"+file+"/late.ts", deleted.Add(59*time.Minute))
		w.putDated("t1/hls/"+file+"/later.ts", deleted.Add(61*time.Minute))
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%[1]s","derivatives":[{"prefix":"t1/hls/%[1]s"}],"time":%q`,
			file, at(0))
	}
	w.publish("transcode.completed", `"file_id":"transcoded","attempt_id":"a","outputs":[],"time":%q`, at(time.Hour))
	w.applied()
	w.resume("")
	w.wantKept(w.receipt("file.purged", "quiet"), "t1/hls/quiet/later.ts rewritten")
	w.wantKept(w.receipt("file.purged", "transcoded"))
	w.wantKeys("t1/hls/quiet/later.ts")
}

// putDated has MinIO date an object as told.
func (w *world) putDated(key string, at time.Time) {
	w.t.Helper()
	options := minio.PutObjectOptions{Internal: minio.AdvancedPutOptions{SourceMTime: at}}
	_, err := w.bucket.Client.PutObject(w.t.Context(), w.bucket.Name, key, strings.NewReader("x"), 1, options)
	w.must(err)
}

// putMultipartDated stores the key as its own content, and dates it by the start of its upload, as AWS does.
func (w *world) putMultipartDated(key string, started time.Time) {
	w.t.Helper()
	core := minio.Core{Client: w.bucket.Client}
	upload := w.bucket.StartMultipart(key, 1)
	listed, err := core.ListObjectParts(w.t.Context(), w.bucket.Name, key, upload, 0, 1)
	w.must(err)
	parts := []minio.CompletePart{{PartNumber: 1, ETag: listed.ObjectParts[0].ETag}}
	options := minio.PutObjectOptions{Internal: minio.AdvancedPutOptions{SourceMTime: started}}
	_, err = core.CompleteMultipartUpload(w.t.Context(), w.bucket.Name, key, upload, parts, options)
	w.must(err)
	stored, err := w.bucket.Client.StatObject(w.t.Context(), w.bucket.Name, key, minio.StatObjectOptions{})
	w.must(err)
	if stored.LastModified.After(started) {
		w.t.Fatalf("%s is dated %s, want %s", key, stored.LastModified, started)
	}
}

func TestAMultipartObjectDatedByItsStartIsToldByItsSize(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.OrphanAge = time.Hour
	w.startPaused()
	w.putBetween("t1/other-size", "t1/other-size.thumb")
	w.publish("file.deleted", `"file_id":"1","key":"t1/other-size","size_bytes":5,
		"derivatives":[{"key":"t1/other-size.thumb"}]`)
	w.publish("file.created", `"file_id":"2","project_id":"p","key":"t1/member","size_bytes":5`)
	w.publish("project.deleted", `"project_id":"p"`)
	w.publish("file.deleted", `"file_id":"3","key":"t1/same-size","size_bytes":%d`, len("t1/same-size"))
	w.publish("file.deleted", `"file_id":"4","key":"t1/no-size"`)
	w.publish("file.deleted", `"file_id":"5","key":"t1/long-before","size_bytes":5`)
	w.publish("file.deleted", `"file_id":"6","key":"t1/one-part","size_bytes":5`)

	shortlyBefore := time.Now().Add(-59 * time.Minute)
	for _, key := range []string{"t1/other-size", "t1/member", "t1/same-size", "t1/no-size"} {
		w.putMultipartDated(key, shortlyBefore)
	}
	w.putMultipartDated("t1/long-before", time.Now().Add(-61*time.Minute))
	w.putDated("t1/one-part", shortlyBefore)
	w.finishPaused()
	w.wantKeys("t1/other-size", "t1/other-size.thumb", "t1/member")
	w.wantKept(w.receipt("file.purged", "2"), "t1/member rewritten")
}

// replaceContent registers a file at v1 and then at v2, each with a folder of pages.
func (w *world) replaceContent(file string) {
	w.t.Helper()
	for _, version := range []string{"v1", "v2"} {
		w.putBetween("t1/"+file+"/"+version, "t1/pages/"+file+"/"+version+"/1.png")
		w.publish("file.created", `"id":%q,"file_id":%q,"project_id":%[2]q,"key":"t1/%[2]s/%[1]s",
			"derivatives":[{"prefix":"t1/pages/%[2]s/%[1]s"}]`, version, file)
	}
}

func (w *world) supersede(file, version, fileID string) {
	w.t.Helper()
	w.publish("object.superseded", `"file_id":%q,"key":"t1/%s/%s","derivatives":[{"prefix":"t1/pages/%[2]s/%[3]s"}]`,
		fileID, file, version)
}

func (w *world) wantVersions(versions ...string) {
	w.t.Helper()
	var keys []string
	for _, version := range versions {
		keys = append(keys, "t1/"+version, "t1/pages/"+version+"/1.png")
	}
	w.wantKeys(keys...)
}

func TestSupersedingWithAFileIDFreesOnlyThatFilesFormerKey(t *testing.T) {
	w := newWorld(t)
	w.startPaused()
	for _, file := range []string{"freed", "no-id", "current", "undone"} {
		w.replaceContent(file)
	}
	since := moment()
	w.supersede("undone", "v1", "undone")
	w.applied()
	w.wantUndo(consumer.UndoOptions{Since: since}, 1)
	tick()
	w.supersede("freed", "v1", "freed")
	w.supersede("no-id", "v1", "")
	w.supersede("current", "v2", "current")
	w.applied()
	w.resume("")
	w.awaitRows("referenced; referenced", `SELECT reason FROM reaper.cleanups`)
	w.wantVersions("freed/v2", "no-id/v1", "no-id/v2", "current/v1", "current/v2", "undone/v1", "undone/v2")
	w.wantOrigin(w.explain(aboutFile("freed"), handlers.Active), "t1/freed/v1", "spared", "v1", "freed from the file")
	w.wantOrigin(w.explain(aboutFile("undone"), handlers.Active), "t1/undone/v1", "in_use", "v1", "a former key")

	// Saying it again with the id mends the omission.
	w.supersede("no-id", "v1", "no-id")
	w.awaitRows("referenced", `SELECT reason FROM reaper.cleanups`)
	w.wantVersions("freed/v2", "no-id/v2", "current/v1", "current/v2", "undone/v1", "undone/v2")
}

func TestAHoldOnAFileCoversWhatWasFreedFromIt(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("hold.placed", `"hold_id":"h","file_id":"held"`)
	for _, file := range []string{"held", "free"} {
		w.replaceContent(file)
		w.supersede(file, "v1", file)
	}
	w.applied()
	w.awaitRows("hold", `SELECT reason FROM reaper.cleanups`)
	w.wantVersions("held/v1", "held/v2", "free/v2")

	w.publish("hold.released", `"hold_id":"h","file_id":"held"`)
	w.idle()
	w.wantVersions("held/v2", "free/v2")
}

func TestATenantsPurgeAbortsItsUnfinishedUploadsOrSaysThatTheyRemain(t *testing.T) {
	w := newWorld(t)
	w.start()
	for _, key := range []string{"t1/a", "t1/deep/b", "t10/a", "t2/a"} {
		w.bucket.StartMultipart(key, 1)
	}
	tick()
	w.publish("tenant.deleted", `"erase":true`)
	w.idle()
	if w.receipt("tenant.purged", "").Recoverable {
		t.Error("the receipt says that something of t1 may remain")
	}
	w.explain(verified(handlers.Question{Tenant: "t1"}), handlers.Gone)

	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("uploads") {
			answerError(rw, http.StatusForbidden, "AccessDenied")
			return
		}
		next.ServeHTTP(rw, r)
	})
	w.publish("tenant.deleted", `"tenant_id":"t2","erase":true`)
	w.await("t2 has a receipt", func() bool { return len(w.receipts("tenant.purged")) == 2 })
	if !w.receipts("tenant.purged")[1].Data.Recoverable {
		t.Error("the receipt of t2 hides uploads that could not be listed")
	}
	uploads := w.explain(handlers.Question{Tenant: "t2"}, handlers.Remains).Stories[0].Artifacts[1]
	if !strings.Contains(uploads.Note(), "some uploads may remain") {
		t.Errorf("explain says of the uploads of t2: %s, %s", uploads.Fate, uploads.Note())
	}
	if got := w.openUploads(); !slices.Equal(got, []string{"t10/a", "t2/a"}) {
		t.Errorf("still open: %q", got)
	}
}
