package e2e

import (
	"slices"
	"testing"

	"github.com/reaper/reaper/consumer"
)

// keepFilter is the subjects that the consumer of protecting events reads.
func (w *world) keepFilter() []string {
	w.t.Helper()
	keep, err := w.js.Consumer(w.t.Context(), "REAPER_EVENTS", "reaper-keep")
	w.must(err)
	return keep.CachedInfo().Config.FilterSubjects
}

// forgetSubject does to that consumer what a process that does not know the subject would.
func (w *world) forgetSubject(subject string) {
	w.t.Helper()
	keep, err := w.js.Consumer(w.t.Context(), "REAPER_EVENTS", "reaper-keep")
	w.must(err)
	cfg := keep.CachedInfo().Config
	cfg.FilterSubjects = slices.DeleteFunc(cfg.FilterSubjects, func(s string) bool { return s == subject })
	_, err = w.js.UpdateConsumer(w.t.Context(), "REAPER_EVENTS", cfg)
	w.must(err)
}

func TestNarrowedFilterIsMendedWithNoGapIfNothingWasSkipped(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.addFile("a", "")
	w.forgetSubject("hold.placed")
	w.publish("file.deleted", `"file_id":"a"`)
	w.awaitStatus("a", "purged")
	if !slices.Contains(w.keepFilter(), "hold.placed") {
		t.Fatal("a file was purged while the filter lacked hold.placed")
	}
	w.want("0", `SELECT count(*) FROM reaper.gaps`)
}

func TestHoldThatANarrowedFilterSkippedStillKeepsItsFile(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.addFile("a", "")
	w.forgetSubject("hold.placed")
	w.publish("hold.placed", `"hold_id":"case-1","file_id":"a"`)
	// This takes the ack floor past the hold.
	w.publish("share.created", `"file_id":"a","share_id":"s"`)
	w.publish("file.deleted", `"file_id":"a"`)
	w.awaitRows("true", `SELECT cause LIKE '%did not read hold.placed%' FROM reaper.gaps`)
	w.await("the filter is mended", func() bool { return slices.Contains(w.keepFilter(), "hold.placed") })
	w.wantKeys("t1/a")

	w.replay(consumer.ReplayOptions{})
	w.resume("")
	w.awaitWait("a", "hold")
	w.wantKeys("t1/a")
}
