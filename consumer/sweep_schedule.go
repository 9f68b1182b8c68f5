package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/consumer/internal/operator"
	"github.com/reaper/reaper/handlers"
)

const (
	// sweepLease must outlast the slowest page, or two processes would take the sweep from each other for ever.
	sweepLease = 5 * time.Minute
	// sweepRetry is the longest pause after a failed sweep. Each try lists the bucket from its start.
	sweepRetry = 15 * time.Minute
)

// sweepOnSchedule runs the sweeps that are due and that no other process is running.
func (s *session) sweepOnSchedule(ctx context.Context) (time.Duration, error) {
	wait := time.Minute
	for _, b := range s.cfg.Buckets {
		if b.Sweep.Every == 0 {
			continue
		}
		wait = min(wait, b.Sweep.Every/4)
		if err := s.sweepIfDue(ctx, b); err != nil {
			return 0, err
		}
	}
	return wait, nil
}

func (s *session) sweepIfDue(ctx context.Context, b config.Bucket) error {
	lease, err := s.db.LeaseSweep(ctx, b.Name, b.Sweep.Every, sweepLease)
	if lease == nil {
		return err
	}
	request := operator.Bounded(handlers.Sweep{Bucket: b.Name, Grace: s.cfg.UnusedGrace(b),
		MaxShare: b.Sweep.MaxShare, Apply: b.Sweep.Apply,
		Progress: func(ctx context.Context, _ handlers.SweepProgress) error { return lease.Renew(ctx) },
	}, s.cfg)
	orphans := s.runSweep(ctx, "orphans", s.handlers.SweepOrphans, request)
	uploads := s.runSweep(ctx, "uploads", s.handlers.SweepUploads, request)

	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	switch {
	case orphans && uploads:
		return lease.Finish(ending)
	case ctx.Err() != nil:
		return lease.Release(ending, 0)
	}
	return lease.Release(ending, min(b.Sweep.Every, sweepRetry))
}

// runSweep logs one sweep, and reports whether it came to an answer.
// A refusal is one: trying sooner would not change it.
func (s *session) runSweep(
	ctx context.Context, name string, sweep func(context.Context, handlers.Sweep) (handlers.SweepResult, error),
	request handlers.Sweep,
) bool {
	r, err := sweep(ctx, request)
	_, refused := errors.AsType[handlers.SweepRefused](err)
	level, message := zerolog.InfoLevel, "swept"
	switch {
	case refused:
		level, message = zerolog.ErrorLevel, "sweep refused"
	case err != nil && ctx.Err() != nil:
		return false
	case err != nil:
		level, message = zerolog.ErrorLevel, "sweep failed"
	case r.Missing.Count > 0:
		level = zerolog.WarnLevel
	}
	s.log.WithLevel(level).Err(err).Str("sweep", name).Str("bucket", request.Bucket).Bool("dry_run", !request.Apply).
		Int("scanned", r.Scanned).Int("candidates", r.Candidates).Int64("bytes", r.Bytes).Int("recorded", r.Recorded).
		Int("left_alone", r.LeftAlone.Count).Int("missing", r.Missing.Count).Msg(message)
	return err == nil || refused
}
