package ledger

import (
	"context"
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// saveOutcomes sends no statement for a batch of ordinary items.
func (l *Ledger) saveOutcomes(ctx context.Context) error {
	var items []int64
	var outcomes []store.Outcome
	for _, e := range l.order {
		if e.ID == 0 || !e.HasOutcomes && !e.before.HasOutcomes {
			continue
		}
		items = append(items, e.ID)
		for _, o := range e.outcomes {
			o.ItemID, o.Tenant = e.ID, e.Tenant
			outcomes = append(outcomes, o)
		}
	}
	return l.tx.SetOutcomes(ctx, items, outcomes)
}

// saveReclaimed adds up what the transaction's receipts say was freed.
func (l *Ledger) saveReclaimed(ctx context.Context) error {
	var reclaims []store.Reclaim
	for _, r := range l.reports {
		if freed := reclaimedBy(r.data); freed != (store.Reclaimed{}) {
			reclaims = append(reclaims, store.Reclaim{At: r.at, Tenant: r.entry.Tenant, Reclaimed: freed})
		}
	}
	return l.tx.AddReclaimed(ctx, reclaims)
}

// reclaimedBy counts a declared size only if the object that it was declared for was not kept.
func reclaimedBy(d events.ReceiptData) store.Reclaimed {
	if d.Outcome == nil || d.ObjectsDeleted == 0 {
		return store.Reclaimed{}
	}
	freed := store.Reclaimed{Measured: d.BytesDeleted}
	isKey := func(k events.Kept) bool { return k.Bucket == d.Bucket && k.Key == d.Key }
	if d.SizeBytes != nil && !slices.ContainsFunc(d.Kept, isKey) {
		freed.Declared = *d.SizeBytes
	}
	return freed
}
