package handlers

import (
	"context"
	"time"

	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
)

// pruneStep is how many items one transaction prunes.
const pruneStep = 1000

// Prune removes one bounded batch of what is older than retention.history, and returns its size.
func (h *Handlers) Prune(ctx context.Context) (pruned int, err error) {
	if h.settings.History == 0 {
		return 0, nil
	}
	err = h.db.InTx(ctx, store.Items, func(tx *store.Tx) error {
		if mine, err := tx.PruneTurn(ctx); !mine {
			return err
		}
		now, err := tx.Now(ctx)
		if err != nil {
			return err
		}
		before := now.Add(-h.settings.History)
		refs, err := tx.LockFinishedRefs(ctx, before, pruneStep)
		if err != nil {
			return err
		}
		if err := pruneItems(ctx, tx, refs, before); err != nil {
			return err
		}
		pruned, err = tx.PruneLog(ctx, before)
		pruned += len(refs)
		return err
	})
	return pruned, err
}

// pruneItems reads the locked items for their names, as many at once as fit in memory.
func pruneItems(ctx context.Context, tx *store.Tx, refs []store.Ref, before time.Time) error {
	parts, err := ledger.Split(ctx, tx.Reader, refs, ledger.Itself)
	if err != nil {
		return err
	}
	for _, part := range parts {
		items, err := tx.Items(ctx, part)
		if err != nil {
			return err
		}
		if err := tx.PruneItems(ctx, items, before); err != nil {
			return err
		}
	}
	return nil
}
