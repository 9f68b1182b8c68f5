package handlers

import (
	"context"

	"github.com/reaper/reaper/handlers/internal/sweep"
)

// The types of a sweep, which package sweep describes.
type (
	Sweep         = sweep.Sweep
	Unused        = sweep.Unused
	UnusedFolder  = sweep.UnusedFolder
	SweepProgress = sweep.SweepProgress
	SweepRefused  = sweep.SweepRefused
	SweepResult   = sweep.SweepResult
	Finding       = sweep.Finding
	FindingKind   = sweep.FindingKind
	Tally         = sweep.Tally
	FolderTotal   = sweep.FolderTotal
)

// SweepOrphans finds the old objects that nothing names, and the files that have no object.
func (h *Handlers) SweepOrphans(ctx context.Context, request Sweep) (SweepResult, error) {
	return h.sweeper.SweepOrphans(ctx, request)
}

// SweepUploads finds the multipart uploads that nobody finished.
func (h *Handlers) SweepUploads(ctx context.Context, request Sweep) (SweepResult, error) {
	return h.sweeper.SweepUploads(ctx, request)
}

// recordSwept applies a sweep's facts as it would those of events.
func (h *Handlers) recordSwept(ctx context.Context, facts []sweep.Placed) (int, error) {
	effects := make([]effect, len(facts))
	for i, p := range facts {
		effects[i] = on(p.Ref.Tenant, p.Ref.Kind, p.Ref.Name, p.Fact)
	}
	return h.recordFacts(ctx, effects)
}
