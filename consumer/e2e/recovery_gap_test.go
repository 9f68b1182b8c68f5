package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
)

// wantPurging shows that no gap is open: a new deletion goes through. It publishes until NATS is back.
func (w *world) wantPurging(file string) {
	w.t.Helper()
	w.bucket.Put("t1/" + file)
	tick()
	w.await("the deletion is stored", func() bool {
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Second)
		defer cancel()
		_, err := w.js.Publish(ctx, "file.deleted", body(`"id":%q,"file_id":%[1]q,"key":"t1/%[1]s"`, file))
		return err == nil
	})
	w.awaitStatus(file, "purged")
}

func TestHistoryGap(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*world){
		"the stream was recreated": func(w *world) { w.must(w.js.DeleteStream(w.t.Context(), "REAPER_EVENTS")) },
		"events were purged":       func(w *world) { w.must(w.stream("REAPER_EVENTS").Purge(w.t.Context())) },
		"events expired": func(w *world) {
			cfg := w.stream("REAPER_EVENTS").CachedInfo().Config
			cfg.MaxAge, cfg.Duplicates = 100*time.Millisecond, 100*time.Millisecond
			_, err := w.js.UpdateStream(w.t.Context(), cfg)
			w.must(err)
			w.await("the events expire", func() bool { return w.stream("REAPER_EVENTS").CachedInfo().State.Msgs == 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			p := w.start()
			w.wantPurging("first")
			p.stop()
			w.publish("hold.placed", `"hold_id":"lost"`)
			lose(w)

			p = w.start()
			w.deleteNow("t1", "a")
			w.awaitWait("a", "history_gap")
			p.stop()
			w.start()
			w.deleteNow("t1", "b")
			w.awaitWait("b", "history_gap")
			w.wantKeys("t1/a", "t1/b")

			if r := w.resume(""); !strings.Contains(strings.Join(r.Gaps, ""), "REAPER_EVENTS") {
				t.Errorf("resume gave %+v", r)
			}
			w.idle()
			w.wantKeys()
		})
	}
}

func TestForcedResumeEndsAGapWithEventsUnapplied(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.addFile("forgotten", "")
	w.loseSchema(p)
	w.start()
	w.deleteNow("t1", "a")
	w.awaitWait("a", "history_gap")
	if r, err := w.operator().Resume(t.Context(), "", true); err != nil || r.Unapplied != 2 {
		t.Fatalf("resume gave %+v, %v", r, err)
	}
	w.awaitStatus("a", "purged")
}

func TestNoGapAfterRestartsAndCrashes(t *testing.T) {
	t.Parallel()
	postgres := stacktest.OwnPostgres(t)
	w := worldOn(t, postgres.URL("postgres"))
	w.cfg.Purge.Lease = 3 * time.Second
	w.db.SetMaxIdleConns(0)
	w.must(consumer.EnsureStreams(t.Context(), w.js, w.cfg.NATS))
	w.deleteNow("t1", "before-the-first-start")
	p := w.start()
	w.awaitStatus("before-the-first-start", "purged")

	p.stop()
	w.addFile("meanwhile", "")
	p = w.start()
	w.wantPurging("after-reaper")

	w.nats.Stop()
	w.must(w.nats.Start())
	w.wantPurging("after-nats")

	postgres.Crash()
	w.must(postgres.Start(t.Context()))
	w.wantPurging("after-postgres")

	// Events that leave the stream once they are applied are no gap either.
	w.applied()
	p.stop()
	w.must(w.stream("REAPER_EVENTS").Purge(t.Context()))
	w.nats.Stop()
	w.must(w.nats.Start())
	w.start()
	w.wantPurging("after-both")
}

func TestNoGapAfterALeaderFailover(t *testing.T) {
	w := newWorld(t)
	nodes, err := devstack.StartNATSCluster(t.TempDir(), 3)
	w.must(err)
	var urls []string
	for _, node := range nodes {
		t.Cleanup(node.Stop)
		urls = append(urls, node.URL())
	}
	w.cfg.NATS.URL, w.cfg.NATS.Replicas, w.cfg.Purge.Lease = strings.Join(urls, ","), 3, 3*time.Second
	nc, err := consumer.Connect(w.cfg.NATS)
	w.must(err)
	t.Cleanup(nc.Close)
	w.js, err = jetstream.New(nc)
	w.must(err)
	w.start()
	w.wantPurging("before")

	leader := w.stream("REAPER_EVENTS").CachedInfo().Cluster.Leader
	nodes[slices.Index([]string{"node1", "node2", "node3"}, leader)].Stop()
	w.wantPurging("after")
}
