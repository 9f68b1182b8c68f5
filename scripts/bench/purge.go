package main

import (
	"context"
	"time"
)

const (
	purged      = "file.purged"
	softDeleted = "file.soft_deleted"
	longGrace   = 7 * 24 * time.Hour
	slowKey     = 2 * time.Millisecond
)

// purge times Reaper from the first event to the last purge, and checks the bucket.
func (p *pipeline) purge(ctx context.Context, store bucket, how setup, count int) (sample, error) {
	files := withSegments(how.segments, p.bench.newFiles(count))
	if err := store.fill(ctx, keysOf(files...)); err != nil {
		return sample{}, err
	}
	all := deletions(0, files...)
	how.storage = store.access()
	s, err := p.serve(ctx, how, func() (sample, error) {
		return p.bench.timed(ctx, count, func() (time.Time, error) { return p.play(ctx, all, purged) })
	})
	if err != nil {
		return s, err
	}
	return s, expect(ctx, store, nil)
}

func onMinIO(how setup, times int) trial {
	return func(ctx context.Context, b *bench) (sample, error) {
		return b.withPipeline(ctx, func(p *pipeline) (sample, error) { return p.purge(ctx, b.minio, how, times*b.files) })
	}
}

func onImitation(how setup, perKey time.Duration) trial {
	return func(ctx context.Context, b *bench) (sample, error) {
		store := newImitation(perKey)
		defer store.server.Close()
		return b.withPipeline(ctx, func(p *pipeline) (sample, error) { return p.purge(ctx, store, how, b.files) })
	}
}

func storageBound(processes int) trial {
	return onImitation(setup{processes: processes, settings: []string{"--purge.concurrency=1"}}, slowKey)
}

// intakeAlone times deletions whose deadlines are far off, so nothing is purged.
func intakeAlone(ctx context.Context, b *bench) (sample, error) {
	all := deletions(longGrace, b.newFiles(b.files)...)
	return b.withPipeline(ctx, func(p *pipeline) (sample, error) {
		return p.serve(ctx, setup{storage: b.minio.access()}, func() (sample, error) {
			return b.timed(ctx, b.files, func() (time.Time, error) { return p.play(ctx, all, softDeleted) })
		})
	})
}
