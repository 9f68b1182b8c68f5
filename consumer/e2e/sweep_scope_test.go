package e2e

import (
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
)

func TestSweepsStayInTheirScope(t *testing.T) {
	w := sweepWorld(t, "t1/live")
	w.cfg.Buckets[0].Sweep = config.Sweep{Include: []string{"t1/", "t2/one"}, Exclude: []string{"t1/cache", "t1/default"}}
	spared := []string{"t1/live", "t1/cache/a", "t1/default", "t2/other"}
	w.bucket.Put(append(spared, "t1/orphan", "t2/one")...)
	for _, key := range []string{"t1/upload", "t1/cache/upload", "t2/upload"} {
		w.bucket.StartMultipart(key, 1)
	}
	service := w.start()
	for _, key := range []string{"t1/lost", "t1/cache/lost", "t2/lost"} {
		w.publish("file.created", `"file_id":%q,"key":%[1]q`, key)
	}
	w.applied()
	service.stop()

	// A single key's time comes from a HEAD, which gives whole seconds.
	w.await("both orphans are old", func() bool {
		r, _, err := w.sweepOrphans(handlers.Sweep{MaxShare: 1})
		return err == nil && r.Candidates == 2
	})
	w.wantSwept(handlers.Sweep{MaxShare: 1}, "missing t1/lost", "orphan t1/orphan", "orphan t2/one")
	w.wantSwept(handlers.Sweep{MaxShare: 1, Prefix: "t2/"}, "orphan t2/one")
	w.wantNoSweep(handlers.Sweep{MaxShare: 0.5}, true, "2 of 3 objects")
	r, err := w.operator().SweepUploads(t.Context(), handlers.Sweep{Bucket: w.bucket.Name})
	if w.must(err); r.Candidates != 1 || r.Sample[0].Key != "t1/upload" {
		t.Errorf("the uploads found are %+v", r.Sample)
	}

	schedule := &w.cfg.Buckets[0].Sweep
	schedule.Every, schedule.Apply, schedule.MaxShare = time.Hour, true, 1
	w.start()
	w.awaitRows("true", `SELECT last_run IS NOT NULL FROM reaper.sweeps`)
	w.idle()
	w.wantKeys(spared...)
}
