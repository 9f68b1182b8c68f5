package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

type fault string

const (
	sigkill       fault = "SIGKILL"
	sigstop       fault = "SIGSTOP past the lease"
	crashPostgres fault = "Postgres crashed"
	killPooler    fault = "PgBouncer killed"
	stopLeader    fault = "NATS leader stopped"
	cutPostgres   fault = "connections cut: Postgres"
	cutNATS       fault = "connections cut: NATS"
	cutStorage    fault = "connections cut: storage"
	throttle      fault = "storage throttled"
	failKey       fault = "storage failed one key"
	noAnswer      fault = "storage deleted without answering"
	hangBucket    fault = "a bucket hung"
	failCDN       fault = "the CDN refused a purge"
	upgrade       fault = "upgraded from the first release"
)

// A round is a calm in which backoffs can end, and then a burst of faults.
const (
	burstDraws = 64
	drawEvery  = 90 * time.Millisecond
	calmFor    = 3 * time.Second
)

// light holds each fault as often as a burst has it, roughly.
var light = slices.Concat(
	slices.Repeat([]fault{sigkill, sigstop, failCDN}, 1),
	slices.Repeat([]fault{cutNATS}, 2),
	slices.Repeat([]fault{cutPostgres, failKey, noAnswer}, 4),
	slices.Repeat([]fault{cutStorage, throttle}, 7),
)

// heavy faults take turns, as each stops much of the work for seconds.
var heavy = []fault{crashPostgres, stopLeader, hangBucket}

// traps are the faults that wait for a request to strike.
type traps struct {
	struck *tally[fault]
	mu     sync.Mutex
	armed  []fault
}

func (t *traps) arm(kind fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.armed, kind) {
		t.armed = append(t.armed, kind)
	}
}

func (t *traps) hasAll(kinds []fault) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !slices.ContainsFunc(kinds, func(kind fault) bool { return !slices.Contains(t.armed, kind) })
}

func (t *traps) strikes(kind fault) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.Index(t.armed, kind)
	if i >= 0 {
		t.armed = slices.Delete(t.armed, i, i+1)
		t.struck.add(kind)
	}
	return i >= 0
}

// storm plays rounds until enough faults have struck. It goes on for a while if something that was
// asked for has not occurred. A fault that finds nothing to hit is not counted. Every service is left running.
func (s *stack) storm(ctx context.Context, o options) error {
	const mostExtraRounds = 12
	random := rand.New(rand.NewPCG(o.seed, 0))
	var upgrading errgroup.Group
	for round, extra := 0, 0; extra <= mostExtraRounds && ctx.Err() == nil; round++ {
		if round > 0 {
			pause(ctx, calmFor)
		}
		if s.runsReleased.Load() && round > 0 && total(s.struck.counts()) >= o.faults/5 {
			s.runsReleased.Store(false)
			upgrading.Go(func() error { return s.upgrade(ctx) })
		}
		if err := s.burst(ctx, random, s.plan(o, random, round)); err != nil {
			return errors.Join(err, upgrading.Wait())
		}
		if total(s.struck.counts()) < o.faults {
			continue
		}
		if s.allStrike(ctx, o.askedFaults()) && (!o.everyBehaviour || len(s.did.missing(o.askedBehaviours())) == 0) {
			break
		}
		extra++
	}
	return errors.Join(ctx.Err(), upgrading.Wait())
}

// allStrike reports whether every one of the faults has struck. It waits for traps, which need no further burst.
func (s *stack) allStrike(ctx context.Context, asked []fault) bool {
	for giveUp := time.Now().Add(30 * time.Second); ; {
		missing := s.struck.missing(asked)
		if len(missing) == 0 {
			return true
		}
		if !s.traps.hasAll(missing) || time.Now().After(giveUp) || !pause(ctx, drawEvery) {
			return len(s.struck.missing(asked)) == 0
		}
	}
}

// plan draws a burst. It has every kind of fault that has not struck yet.
func (s *stack) plan(o options, random *rand.Rand, round int) []fault {
	draws := slices.DeleteFunc(s.struck.missing(o.askedFaults()), func(kind fault) bool { return kind == upgrade })
	turns := slices.Clone(heavy)
	if o.pgBouncer {
		turns = append(turns, killPooler)
	}
	if turn := turns[round%len(turns)]; !slices.Contains(draws, turn) {
		draws = append(draws, turn)
	}
	for len(draws) < burstDraws {
		draws = append(draws, light[random.IntN(len(light))])
	}
	random.Shuffle(len(draws), func(i, j int) { draws[i], draws[j] = draws[j], draws[i] })
	return draws
}

func (s *stack) burst(ctx context.Context, random *rand.Rand, draws []fault) error {
	var running errgroup.Group
	for _, kind := range draws {
		if !pause(ctx, drawEvery) {
			break
		}
		victim := s.reapers[random.IntN(len(s.reapers))]
		length := time.Duration(200+random.IntN(1500)) * time.Millisecond
		running.Go(func() error { return s.strike(ctx, kind, victim, length) })
	}
	return running.Wait()
}

func (s *stack) strike(ctx context.Context, kind fault, victim *reaper, length time.Duration) error {
	switch kind {
	case sigkill, sigstop:
		if !victim.busy.TryLock() {
			return nil
		}
		defer victim.busy.Unlock()
		s.struck.add(kind)
		if kind == sigkill {
			return victim.restart()
		}
		return victim.freeze(ctx, lease+length)
	case crashPostgres, killPooler:
		return s.restartDatabase(ctx, kind, length)
	case stopLeader:
		return s.stopLeader(ctx, length)
	case throttle, failKey, noAnswer, failCDN, hangBucket:
		s.traps.arm(kind)
	default:
		var cut int
		for _, l := range victim.links[kind] {
			cut += l.cut()
		}
		if cut > 0 {
			s.struck.add(kind)
		}
	}
	return nil
}

// restartDatabase also replaces the pooler after a crash, as it would wait 15 s before it connects again.
func (s *stack) restartDatabase(ctx context.Context, kind fault, length time.Duration) error {
	s.restarting.Lock()
	defer s.restarting.Unlock()
	s.struck.add(kind)
	if kind == crashPostgres {
		s.postgres.Crash()
		pause(ctx, length)
		if err := s.postgres.Start(ctx); err != nil {
			return err
		}
	}
	if s.pooler.Load() == nil {
		return nil
	}
	return s.startPooler(ctx)
}

// stopLeader stops the server that leads the stream of events.
func (s *stack) stopLeader(ctx context.Context, length time.Duration) error {
	var number int
	err := retry(ctx, time.Minute, func(ctx context.Context) error {
		stream, err := s.js.Stream(ctx, eventStream)
		if err == nil {
			_, err = fmt.Sscanf(stream.CachedInfo().Cluster.Leader, "node%d", &number)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("find the leader of %s: %w", eventStream, err)
	}
	s.struck.add(stopLeader)
	s.nodes[number-1].Stop()
	pause(ctx, length)
	return s.nodes[number-1].Start()
}
