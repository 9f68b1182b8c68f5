package handlers

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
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

// Purge takes a batch of cleanups as far as the guards allow: gather, claim,
// delete, finish. Once it returns nil every outcome, waiting included, is
// committed and the message may be acked.
func (h *Handlers) Purge(ctx context.Context, b Batch) error {
	began := time.Now()
	jobs, err := h.gather(ctx, b.IDs)
	if err != nil || len(jobs) == 0 {
		return err
	}
	defer h.attempted(began, jobs)
	var look *Look
	if slices.ContainsFunc(jobs, func(j *job) bool { return j.evidence != nil }) {
		l, err := b.Look(ctx)
		if err != nil {
			return err
		}
		look = &l
	}

	lease := &lease{db: h.db, token: rand.Text(), length: h.settings.Lease, since: time.Now(), progress: b.Progress}
	claimed, claimErr := h.claim(ctx, jobs, look, lease)
	if len(claimed) == 0 {
		return claimErr
	}
	(&removal{Handlers: h, lease: lease, looked: look.At}).run(ctx, claimed)
	if err := h.finish(ctx, claimed, lease); err != nil {
		return err
	}
	return claimErr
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

func refsOf(jobs []*job) []store.Ref {
	var refs []store.Ref
	for _, j := range jobs {
		// An upload's file is settled with it, as a cascade may not have reached that yet.
		if refs = append(refs, j.Ref()); j.Kind == store.Upload && j.Plan.FileID != "" {
			refs = append(refs, store.Ref{Tenant: j.Tenant, Kind: store.File, Name: j.Plan.FileID})
		}
	}
	return refs
}

// postpone is for a cleanup whose transaction Postgres refuses, as when an
// application's trigger on the audit log fails.
func (h *Handlers) postpone(ctx context.Context, j *job, token string, cause error) error {
	now := time.Now()
	w := guard.Failed(&j.Cleanup, now, cause)
	h.log.Error().Err(cause).Int64("cleanup", j.ID).Msg("the database refused to record a cleanup; it stays open")
	err := h.db.Postpone(ctx, j.ID, token, w.Reason, "the database refused to record it: "+w.Detail, w.Until.Sub(now))
	if err == nil {
		j.attempt = j.waiting(w)
	}
	return err
}
