package operator

import (
	"context"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
)

// SweepOrphans finds, and with Apply schedules, the objects that nothing names.
func (o *Operator) SweepOrphans(ctx context.Context, request handlers.Sweep) (handlers.SweepResult, error) {
	return o.handlers.SweepOrphans(ctx, Bounded(request, o.cfg))
}

// SweepUploads finds, and with Apply schedules, the multipart uploads that nobody finished.
func (o *Operator) SweepUploads(ctx context.Context, request handlers.Sweep) (handlers.SweepResult, error) {
	return o.handlers.SweepUploads(ctx, Bounded(request, o.cfg))
}

// Bounded holds a request to the configured retention, and to its bucket's scope.
func Bounded(request handlers.Sweep, cfg config.Config) handlers.Sweep {
	request.Age = max(request.Age, cfg.Retention.OrphanAge)
	request.Grace = max(request.Grace, cfg.Retention.MinGrace)
	for _, b := range cfg.Buckets {
		if b.Name == request.Bucket {
			request.Include = b.Sweep.Include
			request.Exclude = b.Sweep.Exclude
		}
	}
	return request
}
