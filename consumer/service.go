package consumer

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/consumer/internal/telemetry"
	"github.com/reaper/reaper/store"
)

const (
	// drainTime is how long work in hand may go on after a shutdown begins.
	drainTime = 20 * time.Second
	// maxWorkers bounds the workers of one process, and maxBatches the batches that it purges at once.
	maxWorkers = 6
	maxBatches = maxWorkers + maxDetached
)

// Service is one Reaper process.
type Service struct {
	*core
	telemetry *telemetry.Telemetry
	// running is nil while the service is not consuming.
	running atomic.Pointer[session]
}

// New prepares a service. It makes no connection.
func New(cfg config.Config, log zerolog.Logger) (*Service, error) {
	c, err := newCore(cfg, log)
	if err != nil {
		return nil, err
	}
	s := &Service{core: c}
	process := telemetry.Process{PurgeEnabled: cfg.Purge.Enabled, Ready: s.Ready, Status: s.gauges}
	for _, b := range c.buckets {
		process.Concurrency = append(process.Concurrency, b.Limiter.Limit)
	}
	s.telemetry = telemetry.New(process, log)
	s.handlers.Observe(s.telemetry)
	return s, nil
}

// session is one set-up of the schema, streams and consumers, and the loops on
// them. It ends when any of these disappears, and the service starts another.
type session struct {
	*core
	telemetry *telemetry.Telemetry
	js        jetstream.JetStream
	streams   *stream.Binding
	writes    stream.WriteCheck
	refusals  refusals
	// Each of these wakes one loop.
	wakeRelay, wakeReceipts, wakeCascade signal
}

// Run consumes until ctx ends, and then finishes the work in hand. It waits for
// any service that is down, at the start or later. It fails only if a newer Reaper
// has migrated the database, or the streams conflict with the settings.
func (s *Service) Run(ctx context.Context) error {
	defer s.close()
	defer s.telemetry.Close()
	failed := s.telemetry.Loop("setup")
	for delay := (backoff{}); ctx.Err() == nil; {
		began := time.Now()
		err := s.runSession(ctx)
		if ctx.Err() != nil {
			break
		}
		if store.SchemaNewer(err) || stream.IsConflict(err) {
			return err
		}
		if time.Since(began) > maxBackoff {
			delay.reset()
		}
		failed()
		s.log.Warn().Err(err).Msg("not consuming; setting up again")
		delay.sleep(ctx)
	}
	s.log.Info().Msg("stopped")
	return nil
}

func (s *Service) runSession(ctx context.Context) error {
	if _, err := s.db.Migrate(ctx); err != nil {
		return fmt.Errorf("database: %w", err)
	}
	nc, err := Connect(s.cfg.NATS)
	if err != nil {
		return err
	}
	defer func() {
		_ = nc.FlushTimeout(time.Second) // the last acks
		nc.Close()
	}()
	js, err := stream.JetStream(nc, s.cfg.NATS, jetstream.WithPublishAsyncTimeout(stream.PublishTimeout))
	if err != nil {
		return err
	}
	run := &session{core: s.core, telemetry: s.telemetry, js: js, streams: stream.New(js, s.db, s.cfg, s.log),
		wakeRelay: newSignal(), wakeReceipts: newSignal(), wakeCascade: newSignal()}
	if err := run.streams.SetUp(ctx, s.cfg.Purge.Lease); err != nil {
		return fmt.Errorf("set up JetStream: %w", err)
	}
	if err := s.handlers.Start(ctx); err != nil {
		return err
	}
	run.writes = stream.WriteCheck{Binding: run.streams}
	run.checkWrites(ctx)
	s.running.Store(run)
	defer s.running.Store(nil)
	s.log.Info().Bool("purge_enabled", s.cfg.Purge.Enabled).Msg("consuming")
	return run.loops(ctx, func() { s.running.Store(nil) })
}

// loops runs until ctx ends or a loop needs a new set-up. From then on nothing
// new is fetched, and what is in hand gets drainTime to finish.
func (s *session) loops(ctx context.Context, stopping func()) error {
	group, fetching := errgroup.WithContext(ctx)
	working, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	context.AfterFunc(fetching, func() {
		stopping()
		time.AfterFunc(drainTime, abandon)
	})
	for _, l := range s.streams.Lanes {
		group.Go(func() error { return s.intake(fetching, working, l) })
	}
	// A batch is of no use without a request slot.
	slots := cmp.Or(s.cfg.Purge.Concurrency, maxBatches)
	running := newBatches(group, slots >= maxBatches)
	for range min(slots, maxWorkers) {
		group.Go(func() error { return s.work(fetching, working, running) })
	}
	group.Go(func() error { return s.repeatWriting(fetching, "relay", s.wakeRelay, (&relay{session: s}).pass) })
	group.Go(func() error { return s.repeatWriting(fetching, "receipts", s.wakeReceipts, s.publishReceipts) })
	group.Go(func() error { return s.repeatWriting(fetching, "outbox", nil, s.publishEnqueued) })
	group.Go(func() error { return s.repeat(fetching, "cascade", s.wakeCascade, s.cascade) })
	for _, b := range s.buckets {
		if b.CDN != nil {
			group.Go(func() error { return s.repeat(fetching, "cdn", nil, s.purgeCDN(b)) })
		}
	}
	group.Go(func() error { return s.repeat(fetching, "prune", nil, s.prune) })
	group.Go(func() error { return s.repeat(fetching, "sweep", nil, s.sweepOnSchedule) })
	group.Go(func() error { return s.repeat(fetching, "upkeep", nil, s.upkeep) })
	group.Go(func() error { s.checkBuckets(fetching); return nil })
	group.Go(func() error { s.watchWrites(fetching); return nil })
	return group.Wait()
}

// checkBuckets names a wrong bucket at the start, not at the first purge. It
// stops nothing: intake needs no storage, and purges wait as storage_error.
func (s *session) checkBuckets(ctx context.Context) {
	for _, b := range s.buckets {
		if err := b.Store.Check(ctx); err != nil && ctx.Err() == nil {
			s.log.Error().Err(err).Str("bucket", b.Name).
				Msg("the bucket cannot be listed; its cleanups wait until it can")
		}
	}
}
