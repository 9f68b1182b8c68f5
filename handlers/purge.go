package handlers

import (
	"context"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/purge"
	"github.com/reaper/reaper/store"
)

// Look says whether the events that protect data are all applied.
type Look = guard.Intake

// Batch is one cleanup message.
type Batch struct {
	IDs []int64
	// Look asks intake, just before the claim.
	Look func(context.Context) (Look, error)
	// Reach waits up to patience for intake to apply every event that a position
	// covers, deletions included. Given the zero position, it takes a new one. It
	// returns the position to ask about next time and, unless that is reached,
	// what is not applied yet. Without Reach, Look is asked in its place.
	Reach func(ctx context.Context, from store.Position, patience time.Duration) (to store.Position, behind string, err error)
	// Progress is called whenever the lease is renewed.
	Progress func()
}

// Purge takes a batch of cleanups as far as the guards allow. Once it returns nil
// every outcome, waiting included, is committed and the message may be acked.
func (h *Handlers) Purge(ctx context.Context, b Batch) error {
	began := time.Now()
	if b.Reach == nil {
		b.Reach = b.reachByLook
	}
	attempts, err := h.purger.Purge(ctx, purge.Batch{IDs: b.IDs, CheckIntake: b.Look, Reach: b.Reach, Progress: b.Progress})
	if len(attempts) > 0 {
		h.observer.Attempted(began, attempts)
	}
	return err
}

func (b Batch) reachByLook(ctx context.Context, _ store.Position, _ time.Duration) (store.Position, string, error) {
	look, err := b.Look(ctx)
	return store.Position{At: look.At}, look.Behind, err
}

// Enable readies the cleanups that waited for purge.enabled, if it is set.
func (h *Handlers) Enable(ctx context.Context) error {
	if !h.settings.PurgeEnabled {
		return nil
	}
	return h.db.Wake(ctx, guard.WakeEnabled)
}

// Start readies the cleanups that waited for a setting, which may have changed.
func (h *Handlers) Start(ctx context.Context) error { return h.db.WakeUnder(ctx, guard.WakeSettings) }
