package handlers

import (
	"context"
	"errors"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
)

// retryStep is how many unsettled items are tried at once. At worst each takes two transactions.
const retryStep = 100

// tenantDeleted also names the tenant's own namespaces, to be cleaned last.
func (h *Handlers) tenantDeleted(tenant string, f store.Fact, e events.TenantDeleted) effect {
	f = h.scopeDeletion(f, e.Grace, e.Erase)
	for _, b := range h.layout {
		if !b.Shared() {
			namespace := store.Place{Bucket: b.Name, Key: b.Folder(tenant), Prefix: true}
			f.Artifacts = append(f.Artifacts, store.Artifact{Role: store.Derivative, Place: namespace})
		}
	}
	return on(tenant, store.Tenant, "", f)
}

// Cascade settles the next items of a scope that changed, and reports whether
// there was a step to take. It decides nothing: a claim reads the scope's facts itself.
func (h *Handlers) Cascade(ctx context.Context) (bool, error) {
	stepped, err := h.stepCascade(ctx, h.settle)
	if store.Refused(err) {
		// The cascade goes on past the step. Its items are tried apart, until the one at fault stands alone.
		stepped, err = h.stepCascade(ctx, func(ctx context.Context, tx *store.Tx, members []store.Ref) error {
			return tx.SetAside(ctx, members)
		})
	}
	if err != nil {
		return false, err
	}
	retried, err := h.retryUnsettled(ctx)
	return err == nil && (stepped || retried), err
}

// stepCascade hands the next members of a cascade to handle, and moves past them in the same transaction.
func (h *Handlers) stepCascade(
	ctx context.Context, handle func(context.Context, *store.Tx, []store.Ref) error,
) (bool, error) {
	err := h.db.InTx(ctx, store.Items, func(tx *store.Tx) error {
		c, err := tx.NextCascade(ctx)
		if err != nil {
			return err
		}
		members, last, err := ledger.NextMembers(ctx, tx.Reader, c.Scope, c.After)
		if err != nil {
			return err
		}
		if err := handle(ctx, tx, members); err != nil {
			return err
		}
		if last {
			return tx.EndCascade(ctx, c.Scope)
		}
		return tx.AdvanceCascade(ctx, c.Scope, members[len(members)-1])
	})
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// settle makes the items follow the facts of their scopes.
func (h *Handlers) settle(ctx context.Context, tx *store.Tx, refs []store.Ref) error {
	l, err := ledger.Lock(ctx, tx, h.cached, refs)
	if err != nil {
		return err
	}
	return l.Commit(ctx)
}

// retryUnsettled tries the items that cascades have set aside, and reports whether any was due.
func (h *Handlers) retryUnsettled(ctx context.Context) (bool, error) {
	due, err := h.db.TakeUnsettled(ctx, retryStep)
	if err != nil {
		return false, err
	}
	try := func(refs []store.Ref) error {
		return h.db.InTx(ctx, store.Items, func(tx *store.Tx) error {
			if err := h.settle(ctx, tx, refs); err != nil {
				return err
			}
			return tx.MarkSettled(ctx, refs)
		})
	}
	refused := func(ref store.Ref, cause error) error {
		h.log.Warn().Err(cause).Str("tenant", ref.Tenant).Str("kind", string(ref.Kind)).Str("name", ref.Name).
			Msg("the database refused an item of a cascade; it will be tried again")
		return h.db.NoteRefusal(ctx, ref, cause)
	}
	return len(due) > 0, ledger.InParts(ctx, h.db.Reader, due, ledger.Itself, try, refused)
}
