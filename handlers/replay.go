package handlers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
)

// Replaying says how stored events are applied again.
type Replaying struct {
	// Tenant, if set, leaves out other tenants' events.
	Tenant string
	// DryRun counts and rolls back.
	DryRun bool
}

// Replay is Apply for events that are read again. Each counts as applied when it was stored.
func (h *Handlers) Replay(ctx context.Context, messages []Message, how Replaying) (Applied, error) {
	var total Applied
	err := h.readAll(ctx, messages, func(effects []effect) error {
		var chosen []effect
		for _, e := range effects {
			e.replayed = true
			if e.refusal != nil {
				e.tenant = e.clues().TenantID
			}
			if how.Tenant == "" || slices.Contains([]string{how.Tenant, events.AllTenants, ""}, e.tenant) {
				chosen = append(chosen, e)
			}
		}
		return h.applyAll(ctx, chosen, how.DryRun, &total)
	})
	return total, err
}

// ReplayPurges records the purges that receipts tell of, so that a file whose
// bytes are gone cannot be restored, and returns how many were news.
func (h *Handlers) ReplayPurges(ctx context.Context, receipts []events.Receipt, how Replaying) (news int, err error) {
	horizon, err := h.db.Horizon(ctx)
	if err != nil {
		return 0, err
	}
	receipts = slices.DeleteFunc(slices.Clone(receipts), func(r events.Receipt) bool {
		return r.Data.Outcome == nil || r.Time.Before(horizon) || how.Tenant != "" && how.Tenant != r.Data.TenantID
	})
	parts, err := ledger.Split(ctx, h.db.Reader, receipts, func(r events.Receipt) []store.Ref {
		return ledger.Itself(purgedItem(r))
	})
	for i := 0; i < len(parts) && err == nil; i++ {
		var more int
		more, err = h.replayPurges(ctx, parts[i], how)
		news += more
	}
	return news, err
}

func (h *Handlers) replayPurges(ctx context.Context, receipts []events.Receipt, how Replaying) (news int, err error) {
	refs := make([]store.Ref, len(receipts))
	for i, r := range receipts {
		refs[i] = purgedItem(r)
	}
	err = h.db.InTx(ctx, store.Items, func(tx *store.Tx) error {
		l, err := ledger.Lock(ctx, tx, h.cached, refs)
		if err != nil {
			return err
		}
		news = 0
		for i, r := range receipts {
			e := l.Entry(refs[i])
			if !e.Finished(r.Data.Cleanup) {
				news++
				e.SeenBy(r.Data.StartedAt, r.Data.Cleanup)
				e.AddPurge(purgeOf(r, e.Kind))
				l.Audit(e, r)
			}
		}
		if how.DryRun {
			return store.ErrRollBack
		}
		return l.Commit(ctx)
	})
	return news, err
}

// ReplayDeadlines gives replayed deletions the deadlines that their receipts
// announced, where retention.grace has been shortened since.
func (h *Handlers) ReplayDeadlines(ctx context.Context, receipts []events.Receipt) error {
	parts, err := ledger.Split(ctx, h.db.Reader, receipts, func(r events.Receipt) []store.Ref {
		return ledger.Itself(fileOf(r))
	})
	for i := 0; i < len(parts) && err == nil; i++ {
		err = h.replayDeadlines(ctx, parts[i])
	}
	return err
}

func fileOf(r events.Receipt) store.Ref {
	return store.Ref{Tenant: r.Data.TenantID, Kind: store.File, Name: r.Data.FileID}
}

func (h *Handlers) replayDeadlines(ctx context.Context, receipts []events.Receipt) error {
	refs := make([]store.Ref, len(receipts))
	for i, r := range receipts {
		refs[i] = fileOf(r)
	}
	return h.db.InTx(ctx, store.Items, func(tx *store.Tx) error {
		l, err := ledger.Lock(ctx, tx, h.cached, refs)
		if err != nil {
			return err
		}
		for i, r := range receipts {
			e := l.Entry(refs[i])
			for j, f := range e.Record.Facts {
				defaulted := f.Subject == events.SubjectFileDeleted && f.Grace == nil && f.PurgeAfter.IsZero()
				grace := r.Data.PurgeAfter.Sub(f.Stored).Truncate(time.Microsecond)
				if defaulted && f.Seen.Equal(f.Stored) && f.Time().Equal(r.Time) && grace > f.DefaultGrace {
					e.Record.Facts[j].DefaultGrace = grace
					e.Touch()
				}
			}
		}
		return l.Commit(ctx)
	})
}

func purgedItem(r events.Receipt) store.Ref {
	d := r.Data
	ref := func(kind store.Kind, name string) store.Ref {
		return store.Ref{Tenant: d.TenantID, Kind: kind, Name: name}
	}
	switch {
	case d.UploadID != "":
		return ref(store.Upload, d.UploadID)
	case d.AttemptID != "":
		return ref(store.Transcode, ledger.AttemptName(d.FileID, d.AttemptID))
	case d.FileID != "":
		return ref(store.File, d.FileID)
	case d.Key != "":
		return ref(store.Object, d.Bucket+"/"+d.Key)
	case d.ProjectID != "":
		return ref(store.Project, d.ProjectID)
	default:
		return ref(store.Tenant, "")
	}
}

// purgeOf takes the careful reading of what a receipt does not say.
func purgeOf(r events.Receipt, kind store.Kind) store.Purge {
	p := store.Purge{Part: r.Data.Cleanup, ClaimedAt: r.Data.StartedAt.UTC(), FinishedAt: r.Time.UTC(),
		Versions: r.Data.Recoverable, Objects: r.Data.ObjectsDeleted}
	// A scope's receipt also names what its members kept, which is theirs to clean.
	if !kind.Wide() {
		p.Kept = r.Data.Kept
		p.InUse = slices.ContainsFunc(p.Kept, func(k events.Kept) bool { return k.Reason == guard.Referenced })
	}
	return p
}

// admit drops the events that must not be applied again: those whose records
// were pruned, and dead letters that were discarded. It returns copies, as its
// transaction may run again.
func admit(ctx context.Context, tx *store.Tx, effects []effect) ([]effect, error) {
	messages := make([]store.Stored, len(effects))
	for i, e := range effects {
		messages[i] = e.message.position()
	}
	known, err := tx.Precedents(ctx, messages)
	if err != nil {
		return nil, err
	}
	effects = slices.Clone(effects)
	drop := map[int]bool{}
	for _, k := range known {
		drop[k.Index] = k.Pruned || k.Resolution != ""
		effects[k.Index].deadLetter = k.DeadLetter
		effects[k.Index].replayed = false // if it is applied, then for the first time
	}
	admitted := effects[:0]
	for i, e := range effects {
		if !drop[i] {
			admitted = append(admitted, e)
		}
	}
	return admitted, nil
}

// resolveAccepted resolves the dead letters whose events today's configuration has accepted.
func resolveAccepted(ctx context.Context, tx *store.Tx, effects []effect) error {
	for _, e := range effects {
		// Another event of a source's message may still be refused, so only a retry resolves its letter.
		if e.deadLetter == 0 || e.refusal != nil || e.message.Source != "" {
			continue
		}
		if _, err := resolve(ctx, tx, e.deadLetter, store.Retried); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}
