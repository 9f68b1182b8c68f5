package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/handlers"
)

func (w *world) explain(q handlers.Question, verdict handlers.Verdict) handlers.Explanation {
	w.t.Helper()
	x, err := w.operator().Reports().Explain(w.t.Context(), q)
	if w.must(err); x.Verdict != verdict {
		w.t.Fatalf("%s: %s (%s), want %s\n%+v", q.Title(), x.Verdict, x.Summary, verdict, x)
	}
	return x
}

func aboutFile(id string) handlers.Question { return handlers.Question{Tenant: "t1", FileID: id} }

func verified(q handlers.Question) handlers.Question {
	q.Verify = true
	return q
}

func wantEach[T any](t *testing.T, all []T, show func(T) string, want ...string) {
	t.Helper()
	var got []string
	for _, v := range all {
		got = append(got, strings.TrimSpace(show(v)))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q\nwant %q", got, want)
	}
}

func commandOf(s handlers.Step) string { return s.Command.String() }

func fateOf(f handlers.Fate) string { return f.Key + " " + f.Fate + " " + f.Reason }

func TestExplainFollowsAFileFromActiveToGone(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/a", "t1/hls/f1/0.ts", "t1/hls/f1/1.ts")
	tick()
	w.explain(aboutFile("f1"), handlers.Unknown)

	w.publish("file.created", `"file_id":"f1","project_id":"p1","key":"t1/a","derivatives":[{"prefix":"t1/hls/f1"}]`)
	w.publish("hold.placed", `"hold_id":"h1","file_id":"f1"`)
	w.publish("hold.placed", `"hold_id":"h2","project_id":"p1"`)
	w.publish("hold.placed", `"hold_id":"elsewhere","project_id":"p2"`)
	w.applied()
	s := w.explain(aboutFile("f1"), handlers.Active).Stories[0]
	wantEach(t, s.Artifacts, fateOf, "t1/a in_use", "t1/hls/f1/ in_use")
	if len(s.Guards) != 2 {
		t.Errorf("the holds on an active file: %+v", s.Guards)
	}

	w.publish("snapshot.taken", `"snapshot_id":"s1","expires_at":"2999-01-01T00:00:00Z"`)
	w.publish("file.deleted", `"file_id":"f1","purge_after":"2998-01-01T00:00:00Z"`)
	w.applied()
	s = w.explain(aboutFile("f1"), handlers.Waiting).Stories[0]
	var guards []string
	for _, g := range s.Guards {
		guards = append(guards, fmt.Sprint(g.Reason, " ", g.Until.Year()))
	}
	wantEach(t, guards, strings.TrimSpace, "hold 1", "hold 1", "grace 2998", "snapshot 2999")
	if !strings.Contains(s.Next, "every hold on it is released") {
		t.Errorf("next: %s", s.Next)
	}
	wantEach(t, s.Steps, commandOf, "reaper hold release --tenant t1 h1", "reaper hold release --tenant t1 h2",
		"reaper snapshot list --tenant t1")
	w.explain(handlers.Question{Key: "t1/hls/f1/0.ts"}, handlers.Waiting)

	w.publish("hold.released", `"hold_id":"h1"`)
	w.publish("hold.released", `"hold_id":"h2"`)
	w.applied()
	if s = w.explain(aboutFile("f1"), handlers.Waiting).Stories[0]; !strings.Contains(s.Next, "starts at 2999-01-01") {
		t.Errorf("next: %s", s.Next)
	}

	w.publish("snapshot.expired", `"snapshot_id":"s1"`)
	w.publish("file.deleted", `"file_id":"f1","grace":"0s"`)
	w.awaitStatus("f1", "purged")
	s = w.explain(verified(aboutFile("f1")), handlers.Gone).Stories[0]
	wantEach(t, s.Artifacts, fateOf, "t1/a deleted", "t1/hls/f1/ deleted")
	s.Timeline = slices.DeleteFunc(s.Timeline, func(m handlers.Moment) bool { return strings.HasPrefix(m.What, "hold.") })
	wantEach(t, s.Timeline, func(m handlers.Moment) string { return m.What },
		"file.created", "file.deleted", "file.soft_deleted", "file.deleted", "purge.started", "file.purged")
	w.explain(handlers.Question{Key: "t1/hls/f1/0.ts"}, handlers.Gone)
	w.explain(handlers.Question{Key: "t1/hls/f10/0.ts"}, handlers.Unknown)

	// Only storage knows of a write after the purge.
	w.bucket.Put("t1/hls/f1/late.ts")
	w.explain(aboutFile("f1"), handlers.Gone)
	w.explain(verified(aboutFile("f1")), handlers.Remains)
	w.explain(verified(handlers.Question{Key: "t1/hls/f1/late.ts"}), handlers.Remains)

	w.inject(func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) {
		rw.WriteHeader(http.StatusServiceUnavailable)
	})
	if !w.explain(verified(aboutFile("f1")), handlers.Unverified).Unanswered() {
		t.Error("a failed check passed for an answer")
	}
}

func TestExplainNeverCallsAVersionGone(t *testing.T) {
	w := newWorld(t, stacktest.Versioned)
	w.cfg.Buckets[0].Versions = "on_request"
	w.start()
	w.bucket.Put("t1/kept", "t1/erased", "t1/erased-too")
	w.bucket.Put("t1/kept", "t1/erased")
	tick()
	w.publish("file.deleted", `"file_id":"kept","key":"t1/kept"`)
	w.publish("file.deleted", `"file_id":"erased","key":"t1/erased","erase":true`)
	w.idle()

	w.explain(aboutFile("kept"), handlers.Remains)
	stored := w.explain(verified(aboutFile("kept")), handlers.Remains).Stories[0].Artifacts[0].Stored
	if stored.Objects != 0 || stored.Versions != 2 || stored.DeleteMarkers != 1 {
		t.Errorf("got %+v", stored)
	}
	w.explain(verified(aboutFile("erased")), handlers.Gone)
	if stored := w.explain(verified(handlers.Question{Key: "t1/erased-too"}), handlers.Unknown).Stored; stored.Objects != 1 || stored.Versions != 0 {
		t.Errorf("got %+v", stored)
	}
}

func TestExplainSaysWhatWasKeptAndFollowsItToTheEnd(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/shared", "t1/reused")
	tick()
	w.publish("file.created", `"file_id":"other","key":"t1/shared"`)
	w.applied()
	w.publish("file.deleted", `"file_id":"f1","key":"t1/shared"`)
	w.publish("file.deleted", `"file_id":"f2","key":"t1/reused","time":%s`, stamp(-time.Hour))
	w.awaitStatus("f1", "purged")
	w.awaitStatus("f2", "purged")

	s := w.explain(aboutFile("f1"), handlers.Remains).Stories[0]
	wantEach(t, s.Artifacts, fateOf, "t1/shared kept referenced")
	if len(s.Guards) != 1 || s.Guards[0].Reason != "referenced" {
		t.Errorf("guards: %+v", s.Guards)
	}
	wantEach(t, w.explain(aboutFile("f2"), handlers.Remains).Stories[0].Artifacts, fateOf, "t1/reused kept rewritten")
	if x := w.explain(handlers.Question{Key: "t1/shared"}, handlers.Active); len(x.Stories) != 2 {
		t.Errorf("%d stories, want both files'", len(x.Stories))
	}

	w.publish("file.deleted", `"file_id":"other"`)
	w.idle()
	w.explain(aboutFile("f1"), handlers.Gone)
	w.explain(verified(handlers.Question{Key: "t1/shared"}), handlers.Gone)
}

func TestExplainShowsAFailingDeleteAndAFilesFailedTranscode(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.TranscodeSafety = time.Hour
	w.start()
	w.bucket.Put("t1/a", "t1/out/try1/0.ts")
	tick()
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isDelete(r) {
			rw.WriteHeader(http.StatusForbidden)
		} else {
			next.ServeHTTP(rw, r)
		}
	})
	w.publish("transcode.failed", `"file_id":"f1","attempt_id":"try1","outputs":[{"prefix":"t1/out/try1"}]`)
	w.publish("file.deleted", `"file_id":"f1","key":"t1/a"`)
	w.await("the failure is explained", func() bool {
		x, err := w.operator().Reports().Explain(t.Context(), verified(aboutFile("f1")))
		return err == nil && len(x.Stories) == 2 && x.Verdict == handlers.Waiting && x.Stories[0].Why() == "storage_error"
	})
	w.inject(nil)
	w.awaitStatus("f1", "purged")
	wantEach(t, w.explain(aboutFile("f1"), handlers.Waiting).Stories[1].Artifacts, fateOf, "t1/out/try1/ waiting")
}

func TestExplainReportsOnAWholeTenant(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/a", "t1/b", "t1/stray", "t2/c")
	tick()
	t1 := handlers.Question{Tenant: "t1"}
	w.explain(t1, handlers.Unknown)
	w.explain(verified(t1), handlers.Remains)

	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.idle()
	w.explain(t1, handlers.Remains) // nothing has looked at the rest of its namespace

	w.publish("file.created", `"file_id":"b","key":"t1/b","size_bytes":7`)
	w.publish("hold.placed", `"hold_id":"h1","file_id":"b"`)
	w.applied()
	w.explain(t1, handlers.Active)

	w.publish("tenant.deleted", ``)
	w.awaitWait("b", "hold")
	whole := w.explain(t1, handlers.Waiting).Whole
	wantEach(t, whole.NotGone, func(s handlers.Story) string { return s.Name + " " + s.Why() }, "b hold")
	if len(whole.Holds) != 1 || whole.Usage.Trashed != 7 {
		t.Errorf("got %+v", whole)
	}

	w.publish("hold.released", `"hold_id":"h1"`)
	w.idle()
	w.explain(t1, handlers.Gone)
	w.explain(verified(t1), handlers.Gone)
	w.bucket.Put("t1/back")
	w.explain(verified(t1), handlers.Remains)
}

func TestExplainChecksATenantsKeysInASharedNamespace(t *testing.T) {
	w := newWorld(t)
	w.cfg.Buckets[0].Namespace = "blobs/"
	w.start()
	w.bucket.Put("blobs/mine", "blobs/anothers")
	tick()
	w.publish("file.deleted", `"file_id":"a","key":"blobs/mine"`)
	w.idle()
	w.explain(verified(handlers.Question{Tenant: "t1"}), handlers.Gone)
	w.bucket.Put("blobs/mine")
	w.explain(verified(handlers.Question{Tenant: "t1"}), handlers.Remains)
}

func TestExplainNamesTheDeadLetterThatWasNeverApplied(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("file.deleted", `"file_id":"f1","key":"t2/a"`)
	w.applied()
	if x := w.explain(aboutFile("f1"), handlers.Unknown); len(x.DeadLetters) != 1 || x.DeadLetters[0].Field != "key" {
		t.Errorf("got %+v", x.DeadLetters)
	}
	for _, q := range []handlers.Question{{}, {FileID: "f1"}, {Tenant: "*"}, {Tenant: "t1", Key: "t1/a"}, {Bucket: "other", Key: "t1/a"}, {Tenant: "t\x00"}} {
		if _, err := w.operator().Reports().Explain(t.Context(), q); !errors.Is(err, handlers.ErrQuestion) {
			t.Errorf("%+v gave %v", q, err)
		}
	}
}

func TestSearchFindsTenantsFilesAndKeys(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("file.created", `"file_id":"f1","key":"t1/a","derivatives":[{"prefix":"t1/f1"}]`)
	w.publish("file.created", `"tenant_id":"t2","file_id":"f1","key":"t2/a"`)
	w.applied()
	in := " in bucket " + w.bucket.Name
	for text, want := range map[string][]string{
		"t1": {"Tenant t1"}, "f1": {"File f1 of tenant t1", "File f1 of tenant t2"}, "t2/f1": {"File f1 of tenant t2"},
		"t1/f1/0.ts": {"Key t1/f1/0.ts" + in}, w.bucket.Name + "/t1/a": {"Key t1/a" + in}, "f%": nil, "\x00": nil, "*": nil,
	} {
		found, err := w.operator().Reports().Search(t.Context(), text)
		w.must(err)
		wantEach(t, found, handlers.Question.Title, want...)
	}
}
