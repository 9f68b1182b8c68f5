package e2e

// These pass on the usual servers. They tell most on those of scripts/conformance.sh.

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/store"
)

// There are more callers than the pooler has connections to the server.
func TestAPlainURLMigratesAndNeverCrossesStatements(t *testing.T) {
	const callers = 16
	w := newWorld(t)
	w.cfg.Database.URL = strings.Replace(w.cfg.Database.URL, "&binary_parameters=yes", "", 1)
	db, err := store.Open(w.cfg.Database.URL, callers)
	w.must(err)
	defer db.Close()
	var group errgroup.Group
	for caller := range int64(callers) {
		group.Go(func() error {
			if _, err := consumer.Migrate(t.Context(), w.cfg); err != nil {
				return err
			}
			seen, err := db.NewSeen(t.Context())
			if err != nil {
				return err
			}
			defer seen.Close()
			for name := caller * 100; name < caller*100+10; name++ {
				if err := seen.Add(t.Context(), []int64{name}); err != nil {
					return err
				}
				lacking, err := seen.Lacks(t.Context(), []int64{name, name + 1})
				if err != nil || len(lacking) != 1 || lacking[0] != name+1 {
					return fmt.Errorf("after %d the set lacks %v: %w", name, lacking, err)
				}
			}
			return nil
		})
	}
	w.must(group.Wait())
}

// Some servers give a stream a new creation time when it is updated after a restart.
func TestNoGapAfterARestartAndANewAgeLimit(t *testing.T) {
	w := newWorld(t)
	for step, maxAge := range []time.Duration{48 * time.Hour, 72 * time.Hour, 72 * time.Hour} {
		w.cfg.NATS.MaxAge = maxAge
		p := w.start()
		w.wantPurging(fmt.Sprint("file", step))
		if got := w.stream("REAPER_EVENTS").CachedInfo().Config.MaxAge; got != maxAge {
			t.Fatalf("the stream keeps events for %s, want %s", got, maxAge)
		}
		p.stop()
		w.nats.Stop()
		w.must(w.nats.Start())
	}
}
