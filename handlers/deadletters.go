package handlers

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// bury stores the refused messages as dead letters, and returns the new ones.
func (h *Handlers) bury(ctx context.Context, tx *store.Tx, effects []effect) ([]store.DeadLetter, error) {
	var letters []store.DeadLetter
	var blocked []store.BlockedItem
	// The refused events of one message share a letter.
	shared := map[store.Stored]int{}
	for _, e := range effects {
		if i, found := shared[e.message.position()]; found && e.refusal != nil {
			letters[i].Widen(h.deadLetter(e))
		} else if e.refusal != nil {
			shared[e.message.position()] = len(letters)
			letters = append(letters, h.deadLetter(e))
		}
		if e.full != nil {
			blocked = append(blocked, store.BlockedItem{Stored: e.message.position(), Tenant: e.full.Tenant, ItemID: e.full.ID})
		}
	}
	added, err := tx.AddDeadLetters(ctx, letters)
	if err != nil {
		return nil, err
	}
	return added, tx.BlockItems(ctx, blocked)
}

// Bury stores a dead letter for a message that JetStream will not take.
func (h *Handlers) Bury(ctx context.Context, tx *store.Tx, m Message, cause error) error {
	_, err := h.bury(ctx, tx, []effect{{message: m, refusal: cause}})
	return err
}

func (h *Handlers) deadLetter(refused effect) store.DeadLetter {
	m, refusal, clues := refused.message, refused.refusal, refused.clues()
	d := store.DeadLetter{Subject: m.Subject, Source: m.Source, Stream: m.Stream, Sequence: int64(m.Sequence), StoredAt: m.Stored,
		Header: m.Header, Body: m.Body, Cause: refusal.Error(), TenantID: clues.TenantID, FileID: clues.FileID}
	if e, ok := errors.AsType[*events.FieldError](refusal); ok {
		d.Field, d.Cause, d.Setting = e.Field, e.Cause, e.Setting
	}
	switch m.Subject {
	case events.SubjectFileCreated, events.SubjectUploadStarted, events.SubjectTranscodeCompleted,
		// A deletion protects too: its file has a grace period, and it may be all that names the key.
		events.SubjectFileDeleted:
		d.Names = store.BlockedNames(h.named(clues))
	case events.SubjectFileRestored, events.SubjectHoldPlaced:
	default:
		if slices.Contains(guard.KeepingSubjects, m.Subject) {
			d.FileID = "" // these are never about one file, whatever they carry
		}
	}
	return d
}

// named returns what an unreadable event names, in every bucket that it could mean.
func (h *Handlers) named(clues events.Clues) []store.Place {
	var places []store.Place
	buckets := []string{clues.Bucket}
	if _, known := h.buckets[clues.Bucket]; !known {
		buckets = slices.Collect(maps.Keys(h.buckets))
	}
	for _, bucket := range buckets {
		for i, key := range slices.Concat(clues.Keys, clues.Prefixes) {
			places = append(places, store.Place{Bucket: bucket, Key: key, Prefix: i >= len(clues.Keys)})
		}
	}
	return places
}

func (h *Handlers) logDead(letters []store.DeadLetter) {
	for _, d := range letters {
		h.log.Warn().Int64("dead_letter", d.ID).Str("subject", d.Subject).Str("field", d.Field).Str("cause", d.Cause).
			Msg("event refused; see `reaper dead show`")
	}
}

// Retry applies a dead letter under today's configuration and programs, with the time
// at which it was first stored. If it is still refused, it stays and the error says why.
func (h *Handlers) Retry(ctx context.Context, id int64) error {
	d, err := h.db.DeadLetter(ctx, id)
	if err != nil {
		return err
	}
	// A program may take its time, so it runs before the lock is taken.
	read, err := h.effectsOf(ctx, Message{Subject: d.Subject, Source: d.Source, Header: d.Header, Body: d.Body,
		Stream: d.Stream, Sequence: uint64(d.Sequence), Stored: d.StoredAt})
	if err != nil {
		return err
	}
	return h.db.InTx(ctx, store.Scopes, func(tx *store.Tx) error {
		if _, err := resolve(ctx, tx, id, store.Retried); err != nil {
			return err
		}
		effects := slices.Clone(read)
		if _, err := h.record(ctx, tx, effects); err != nil {
			return err
		}
		for _, e := range effects {
			if e.refusal != nil {
				return e.refusal
			}
		}
		return nil
	})
}

// Discard resolves a dead letter without applying it.
func (h *Handlers) Discard(ctx context.Context, id int64) error {
	return h.db.InTx(ctx, store.Scopes, func(tx *store.Tx) error {
		_, err := resolve(ctx, tx, id, store.Discarded)
		return err
	})
}

func resolve(ctx context.Context, tx *store.Tx, id int64, resolution string) (store.DeadLetter, error) {
	d, err := tx.ResolveDeadLetter(ctx, id, resolution)
	if err == nil {
		err = tx.Wake(ctx, guard.WakeDeadLetter(id))
	}
	if err != nil {
		return d, err
	}
	tenant := cmp.Or(d.TenantID, events.AllTenants)
	return d, tx.Audit(ctx, []store.Entry{{Action: "dead_letter." + resolution, Tenant: tenant,
		Detail: store.Detail{DeadLetter: id, Data: store.Data{TenantID: tenant, FileID: d.FileID}}}})
}
