package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/internal/modelapp"
)

type options struct {
	seed   uint64
	faults int
	drain  time.Duration
	// tellers is how many stories the model application tells at once, and steps how long each is.
	tellers, steps int
	// These ask for more than every run has.
	upgrade, pgBouncer, everyBehaviour bool
	plant                              *plant
}

// askedFaults are those that must strike.
func (o options) askedFaults() []fault {
	asked := slices.Concat(light, heavy)
	if o.upgrade {
		asked = append(asked, upgrade)
	}
	if o.pgBouncer {
		asked = append(asked, killPooler)
	}
	slices.Sort(asked)
	return slices.Compact(asked)
}

// askedBehaviours are those that must occur. Only everyBehaviour asks for any that depend on chance.
func (o options) askedBehaviours() []string {
	asked := []string{viaJetStream, viaOutbox, viaSource}
	for _, command := range []string{"watch", "sweep", "restore", "purge", "abandon", "list"} {
		asked = append(asked, "runs reaper "+command)
	}
	for _, p := range plots {
		asked = append(asked, p.name)
	}
	for _, s := range scenes {
		asked = append(asked, s.name)
	}
	if o.everyBehaviour {
		asked = slices.Concat(asked, modelapp.Behaviours(), []string{pinInTime, pinTooLate, restoreInTime})
	}
	slices.Sort(asked)
	return slices.Compact(asked)
}

type result struct {
	seed                   uint64
	storm, drain           time.Duration
	faults                 map[fault]int
	behaviours             map[string]int
	told, plots, scenes    int
	messages, keys, purges int
	// during counts the purges that finished before the last fault ended.
	during     int
	violations []violation
}

// run returns what it has counted even with an error, once the workload has started.
func run(ctx context.Context, dir string, o options) (*result, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute+time.Duration(o.faults)*time.Second+o.drain)
	defer cancel()
	// Every connection passes through this process, which must stay quick when the machine is busy.
	runtime.GOMAXPROCS(max(runtime.NumCPU(), 6))
	debug.SetGCPercent(800)
	s := &stack{dir: dir}
	defer s.stop()
	if err := s.start(ctx, o); err != nil {
		return nil, err
	}

	began, calm := time.Now(), make(chan struct{})
	var ended time.Time
	w := &workload{stack: s, options: o, stop: calm}
	both, playing := errgroup.WithContext(ctx)
	both.Go(func() error { return w.run(playing) })
	both.Go(func() error {
		defer close(calm)
		err := s.storm(playing, o)
		ended = time.Now()
		return err
	})
	err := both.Wait()
	r := &result{seed: o.seed, storm: ended.Sub(began), told: len(w.told), plots: len(w.stories), scenes: len(w.scenes),
		faults: s.struck.counts(), behaviours: s.did.counts(), violations: judgeModel(w.told)}
	if err := saveBroken(dir, w.told); err != nil {
		return nil, err
	}
	if errors.Is(err, errCaught) {
		return r, nil
	}
	if err != nil {
		return r, err
	}
	return r, w.conclude(ctx, r, ended)
}

// conclude lets Reaper finish, and judges what is left.
func (w *workload) conclude(ctx context.Context, r *result, stormEnded time.Time) error {
	var holdings []*holding
	for _, s := range w.scenes {
		holdings = append(holdings, s.holdings...)
	}
	busy := w.stack.drain(ctx, w.options.drain, holdings)
	r.drain = time.Since(stormEnded)
	seen, err := w.observe(ctx, holdings)
	if err != nil {
		return fmt.Errorf("read the outcome: %w", err)
	}
	if busy != nil {
		seen.troubles = append(seen.troubles, fmt.Sprintf("the run did not drain within %s: %v", w.options.drain, busy))
	}
	r.violations = append(r.violations, judge(w.stories, holdings, seen)...)
	for _, kind := range w.struck.missing(w.askedFaults()) {
		r.violations = append(r.violations, violation{covered, fmt.Sprintf("the fault %q never struck", kind)})
	}
	for _, behaviour := range w.did.missing(w.askedBehaviours()) {
		r.violations = append(r.violations, violation{covered, "the application never " + behaviour})
	}
	r.messages, r.keys, r.purges = seen.messages, len(seen.deleted), len(seen.audit)
	for _, p := range seen.audit {
		if p.at.Before(stormEnded) {
			r.during++
		}
	}
	return nil
}

// saveBroken writes out each story of the model application in which a promise was broken.
func saveBroken(dir string, stories []toldStory) (err error) {
	for _, s := range stories {
		if s.Broken != "" {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, s.tenant+".story"), []byte(s.String()), 0o600))
		}
	}
	return err
}

func (r *result) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Seed %d: %d faults in %s, drained %s later.\n",
		r.seed, total(r.faults), r.storm.Round(time.Second), r.drain.Round(time.Second))
	for _, kind := range slices.Sorted(maps.Keys(r.faults)) {
		fmt.Fprintf(&b, "%7d  %s\n", r.faults[kind], kind)
	}
	fmt.Fprintf(&b, "In %d stories of the model, %d plots and %d scenes, the application:\n", r.told, r.plots, r.scenes)
	for _, behaviour := range slices.Sorted(maps.Keys(r.behaviours)) {
		fmt.Fprintf(&b, "%7d  %s\n", r.behaviours[behaviour], behaviour)
	}
	// A run that ended early has not read its outcome.
	if r.messages > 0 {
		fmt.Fprintf(&b, "%d messages; %d purges, %d of them before the last fault ended; %d keys deleted.\n",
			r.messages, r.purges, r.during, r.keys)
	}
	const shown = 5
	counts := map[check]int{}
	for _, v := range r.violations {
		counts[v.check]++
		if counts[v.check] <= shown {
			fmt.Fprintf(&b, "BROKEN %s: %s\n", v.check, v.text)
		}
	}
	if len(counts) > 0 {
		fmt.Fprintf(&b, "Violations by check: %v\n", counts)
	}
	return b.String()
}

// pause reports false if the context ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// retry returns nil once try does, or try's last error when the limit has passed.
func retry(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	for giveUp := time.Now().Add(limit); ; {
		attempt, cancel := context.WithTimeout(ctx, 3*time.Second)
		err := try(attempt)
		cancel()
		if err == nil || time.Now().After(giveUp) || !pause(ctx, 250*time.Millisecond) {
			return err
		}
	}
}
