package e2e

import (
	"slices"
	"testing"
	"time"
)

const waitsByReason = `SELECT reason, count(*) FROM reaper.cleanups GROUP BY 1 ORDER BY 1`

func TestPauseAndResume(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.must(w.operator().Pause(t.Context(), "t1"))
	w.deleteNow("t1", "a")
	w.deleteNow("t2", "b")
	w.awaitStatus("b", "purged")
	w.awaitWait("a", "paused")

	w.must(w.operator().Pause(t.Context(), ""))
	p.stop()
	w.start()
	w.deleteNow("t2", "c")
	w.awaitWait("c", "paused")
	w.wantKeys("t1/a", "t2/c")

	if r := w.resume(""); !slices.Equal(r.StillPaused, []string{"t1"}) {
		t.Errorf("resume gave %+v", r)
	}
	w.awaitStatus("c", "purged")
	w.awaitWait("a", "paused")
	w.resume("t1")
	w.awaitStatus("a", "purged")
}

func (w *world) approve(tenant, file string, dryRun bool) {
	w.t.Helper()
	_, err := w.operator().Approve(w.t.Context(), tenant, file, dryRun)
	w.must(err)
}

func TestALargePrefixNeedsApproval(t *testing.T) {
	w := newWorld(t)
	w.cfg.Purge.MaxPrefixObjects = 3
	w.start()
	for file, segments := range map[string]int{"at-limit": 3, "big": 4, "huge": 5} {
		w.bucket.Put(append(numbered("t1/hls/"+file+"/%d", segments), "t1/"+file)...)
		tick()
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%[1]s","derivatives":[{"prefix":"t1/hls/%[1]s"}]`, file)
	}
	w.awaitStatus("at-limit", "purged")
	w.awaitRows("needs_approval 2", waitsByReason)
	w.approve("", "", true)
	w.approve("t2", "", false)
	w.approve("t1", "big", false)
	w.awaitStatus("big", "purged")
	w.wantKeys(append(numbered("t1/hls/huge/%d", 5), "t1/huge")...)

	// What awaits approval is not claimed, so it can still be restored.
	w.publish("file.restored", `"file_id":"huge"`)
	w.awaitStatus("huge", "active")
}

func TestAMassDeletionNeedsApproval(t *testing.T) {
	w := newWorld(t)
	w.cfg.Purge.MaxFilesPerHour = 5
	w.start()
	w.start()
	w.bucket.Put(numbered("t1/f%d", 12)...)
	tick()
	w.publishMany(12, "file.deleted", `"file_id":"f%[1]d","key":"t1/f%[1]d"`)
	w.applied()
	w.awaitRows("needs_approval 7", waitsByReason)
	if left := w.bucket.Keys(); len(left) != 7 {
		t.Fatalf("the bucket holds %q", left)
	}
	w.approve("", "", false)
	w.idle()
	w.wantKeys()
	w.deleteNow("t1", "next")
	w.awaitWait("next", "needs_approval")
}

func TestTheRateLimitIsSharedByAllProcesses(t *testing.T) {
	w := newWorld(t)
	w.cfg.Purge.MaxObjectsPerSecond = 50
	w.start()
	w.start()
	w.bucket.Put(numbered("t1/f%d", 250)...)
	start := moment()
	w.publishMany(250, "file.deleted", `"file_id":"f%[1]d","key":"t1/f%[1]d"`)
	w.await("the bucket is empty", func() bool { return len(w.bucket.Keys()) == 0 })
	// The first second's worth may go at once. A limit for each process would allow 1.5 s.
	if took := time.Since(start); took < 3900*time.Millisecond {
		t.Errorf("250 objects went in %s at 50 a second", took)
	}
}

func TestAnUnreadableEventBlocksAsNarrowlyAsItCanBeRead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		subject, fields, waiting string
		blocked                  []string
	}{
		"a file":     {"file.restored", `"file_id":"a","shares":"yes"`, "1", []string{"t1/a"}},
		"a tenant":   {"hold.placed", `"reason":"no id"`, "2", []string{"t1/a", "t1/b"}},
		"everything": {"snapshot.taken", `"tenant_id":`, "3", []string{"t1/a", "t1/b", "t2/c"}},
		"one key":    {"file.created", `"file_id":"other","key":"t1/b","size_bytes":-1`, "1", []string{"t1/b"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.publish(c.subject, "%s", c.fields)
			w.deleteNow("t1", "a")
			w.deleteNow("t1", "b")
			w.deleteNow("t2", "c")
			w.applied()
			w.awaitRows("unreadable_event "+c.waiting, waitsByReason)
			w.wantKeys(c.blocked...)
			w.must(w.operator().Discard(t.Context(), w.onlyDeadLetter()))
			w.idle()
			w.wantKeys()
		})
	}
}

func TestARetriedRegistrationProtectsItsKey(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("file.created", `"file_id":"other","key":"t1/a","derivatives":[{"prefix":"t1/unowned"}]`)
	w.deleteNow("t1", "a")
	w.awaitWait("a", "unreadable_event")
	w.cfg.Buckets[0].AnyPrefix = true
	w.must(w.operator().Retry(t.Context(), w.onlyDeadLetter()))
	w.wantKept(w.receipt("file.purged", "a"), "t1/a referenced")
	w.wantKeys("t1/a")
}

func (w *world) onlyDeadLetter() (id int64) {
	w.t.Helper()
	w.must(w.db.GetContext(w.t.Context(), &id, `SELECT (SELECT id FROM reaper.dead_letters)`))
	return id
}
