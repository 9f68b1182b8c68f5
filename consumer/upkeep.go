package consumer

import (
	"context"
	"time"

	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/handlers"
)

// upkeep is the pass for the periodic checks and repairs, which no message triggers.
func (s *session) upkeep(ctx context.Context) (time.Duration, error) {
	steps := []func(context.Context) error{
		s.db.CheckSchema, s.streams.CheckConsumers, s.streams.MoveMarks,
		s.resendLost, s.handlers.Enable, s.db.ForgetLapsed,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return 0, err
		}
	}
	return stream.MarkInterval, nil
}

// resendLost readies cleanups whose messages vanished with the work queue.
func (s *session) resendLost(ctx context.Context) error {
	now, err := s.db.Now(ctx)
	if err != nil {
		return err
	}
	info, err := s.streams.Info(ctx, s.streams.Names.Work)
	if err != nil || info.State.Msgs > 0 {
		return err
	}
	lost, err := s.db.ReadyLost(ctx, now, s.cfg.Purge.Lease)
	if lost > 0 {
		s.wakeRelay.send()
	}
	return err
}

// cascade is the pass that takes one step through a scope that changed.
func (s *session) cascade(ctx context.Context) (time.Duration, error) {
	if open, err := s.db.HasCascades(ctx); !open {
		return poll, err
	}
	if stepped, err := s.handlers.Cascade(ctx); !stepped {
		return poll, err
	}
	s.wakeRelay.send()
	s.wakeReceipts.send()
	return 0, nil
}

// purgeCDN returns a bucket's own pass, so that one cache's outage delays nothing else.
func (s *session) purgeCDN(b handlers.Bucket) func(context.Context) (time.Duration, error) {
	return func(ctx context.Context) (time.Duration, error) {
		if accepted, err := s.handlers.PurgeCDN(ctx, b); !accepted {
			return poll, err
		}
		return 0, nil
	}
}

// prune is the pass that removes old history, a batch at a time.
func (s *session) prune(ctx context.Context) (time.Duration, error) {
	if pruned, err := s.handlers.Prune(ctx); pruned == 0 || err != nil {
		return min(time.Hour, max(poll, s.cfg.Retention.History/10)), err
	}
	return poll / 10, nil
}
