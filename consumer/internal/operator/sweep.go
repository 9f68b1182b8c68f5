package operator

import (
	"context"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
)

// SweepOrphans finds, and with Apply schedules, the objects that nothing names.
func (o *Operator) SweepOrphans(ctx context.Context, request handlers.Sweep) (handlers.SweepResult, error) {
	return o.handlers.SweepOrphans(ctx, Aged(request, o.cfg.Retention))
}

// SweepUploads finds, and with Apply schedules, the multipart uploads that nobody finished.
func (o *Operator) SweepUploads(ctx context.Context, request handlers.Sweep) (handlers.SweepResult, error) {
	return o.handlers.SweepUploads(ctx, Aged(request, o.cfg.Retention))
}

// Aged makes the configured retention the floor of what a request may ask.
func Aged(request handlers.Sweep, retention config.Retention) handlers.Sweep {
	request.Age = max(request.Age, retention.OrphanAge)
	request.Grace = max(request.Grace, retention.MinGrace)
	return request
}
