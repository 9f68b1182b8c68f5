// Package ledger changes items inside a transaction: lock them, add to their
// records, settle their state, and save the difference. It imports state, guard
// and store, and never calls storage.
package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// Ledger is one transaction's locked items and their cleanups. Intake, claim
// and finish all work the same way: lock, add to the records, settle, save.
type Ledger struct {
	cached Cached
	tx     *store.Tx
	// Now is the database's clock once every lock was held.
	Now     time.Time
	entries map[store.Ref]*Entry
	// order has the files before their uploads.
	order []*Entry
	// scopes is loaded by the first settle, once the new facts are in.
	scopes *state.Scopes

	dirty   map[*store.Cleanup]bool
	dropped []int64
	reports []report
	wakes   []string
	// lingering are tombstones that outlive their claim.
	lingering []int64
	// evicted goes to the edge caches, and so do the requests that the released cleanups hold.
	evicted  []store.Place
	released []int64
}

// Lock locks the items, the uploads that their files know of, and their cleanups.
func Lock(ctx context.Context, tx *store.Tx, cached Cached, refs []store.Ref) (*Ledger, error) {
	l := &Ledger{cached: cached, tx: tx, entries: make(map[store.Ref]*Entry, len(refs)), dirty: map[*store.Cleanup]bool{}}
	isUpload := func(r store.Ref) bool { return r.Kind == store.Upload }
	if err := l.lockItems(ctx, slices.DeleteFunc(slices.Clone(refs), isUpload)); err != nil {
		return nil, err
	}
	uploads := slices.DeleteFunc(slices.Clone(refs), func(r store.Ref) bool { return !isUpload(r) })
	for _, e := range l.order {
		for _, f := range e.Record.Facts {
			if f.Subject == events.SubjectUploadStarted {
				uploads = append(uploads, store.Ref{Tenant: e.Tenant, Kind: store.Upload, Name: f.UploadID})
			}
		}
	}
	if err := l.lockItems(ctx, uploads); err != nil {
		return nil, err
	}
	if err := l.lockCleanups(ctx); err != nil {
		return nil, err
	}
	now, err := tx.Now(ctx)
	l.Now = now.UTC()
	return l, err
}

// Entry returns one of the items that were locked.
func (l *Ledger) Entry(ref store.Ref) *Entry { return l.entries[ref] }

func (l *Ledger) lockItems(ctx context.Context, refs []store.Ref) error {
	items, err := l.tx.LockItems(ctx, refs)
	if err != nil {
		return err
	}
	enter := func(item *store.Item) {
		item.SameFacts = item.ID != 0
		e := &Entry{Item: item, before: item.Summary, known: len(item.Record.Facts)}
		l.entries[item.Ref], l.order = e, append(l.order, e)
	}
	for _, item := range items {
		enter(item)
	}
	for _, ref := range refs {
		if l.entries[ref] == nil {
			enter(&store.Item{Ref: ref})
		}
	}
	return nil
}

func (l *Ledger) lockCleanups(ctx context.Context) error {
	var ids []int64
	byID := make(map[int64]*Entry, len(l.order))
	for _, e := range l.order {
		if e.ID != 0 {
			ids, byID[e.ID] = append(ids, e.ID), e
		}
	}
	cleanups, err := l.tx.LockCleanups(ctx, ids)
	for _, c := range cleanups {
		byID[c.ItemID].Cleanups = append(byID[c.ItemID].Cleanups, c)
	}
	return err
}

// Settle makes every item's summary, cleanups and receipts follow from its record.
func (l *Ledger) Settle(ctx context.Context) error {
	if err := l.LoadScopes(ctx); err != nil {
		return err
	}
	for _, e := range l.order {
		if !e.settled {
			l.settle(e)
		}
	}
	return nil
}

// LoadScopes reads what SettleEntry needs.
func (l *Ledger) LoadScopes(ctx context.Context) error {
	if l.scopes != nil {
		return nil
	}
	items := make([]*store.Item, len(l.order))
	for i, e := range l.order {
		items[i] = e.Item
	}
	scopes, err := loadScopes(ctx, l.tx.Reader, items)
	l.scopes = &scopes
	return err
}

// SettleEntry brings one item's quota up to date after AddPurge, given LoadScopes. Only a main
// purge moves it. An item may finish a thousand other cleanups in a batch, and Commit settles it once for those.
func (l *Ledger) SettleEntry(e *Entry) {
	if e.quotaStale {
		l.settle(e)
	}
}

func (l *Ledger) settle(e *Entry) {
	e.quotaStale = false
	s := state.Of(e.Ref, e.Record, *l.scopes)
	e.Summary, e.settled = s.Summary, true
	e.outcomes = s.Outcomes(e.Kind)
	e.HasOutcomes = len(e.outcomes) > 0
	l.closeAbandoned(e, s.Abandoned)
	l.reconcile(e, s.Cleanups)
	l.announce(e, s.Notices)
	for _, link := range s.Uploads {
		l.entries[store.Ref{Tenant: e.Tenant, Kind: store.Upload, Name: link.UploadID}].setParent(e.Name, e.ProjectID, link.Deletion)
	}
}
