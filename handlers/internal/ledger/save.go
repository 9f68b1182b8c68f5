package ledger

import (
	"context"
	"slices"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// Commit settles the ledger and writes what changed, with one statement for each table.
func (l *Ledger) Commit(ctx context.Context) error {
	steps := []func(context.Context) error{
		l.Settle, l.saveItems, l.saveProtections, l.saveScopes, l.saveCleanups, l.saveOutcomes, l.saveEvictions,
		l.saveUsage, l.saveReclaimed, l.saveReports,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) saveItems(ctx context.Context) error {
	var fresh, changed []*store.Item
	for _, e := range l.order {
		if e.ID == 0 && e.changed {
			fresh = append(fresh, e.Item)
		} else if e.ID != 0 && (e.changed || !e.Equal(e.before)) {
			changed = append(changed, e.Item)
		}
		if len(e.before.Protects) > 0 && !slices.Equal(e.before.Protects, e.Protects) {
			l.wakes = append(l.wakes, guard.WakeItem(e.ID))
		}
	}
	if err := l.tx.InsertItems(ctx, fresh); err != nil {
		return err
	}
	if err := l.tx.UpdateItems(ctx, changed); err != nil {
		return err
	}
	var namings []store.Naming
	for _, e := range l.order {
		if e.known == len(e.Record.Facts) {
			continue
		}
		named := map[int64]bool{}
		for i, f := range e.Record.Facts {
			for _, a := range f.Artifacts {
				name := a.Name()
				if i >= e.known && !named[name] {
					namings = append(namings, store.Naming{Name: name, ItemID: e.ID})
				}
				named[name] = true
			}
		}
	}
	return l.tx.AddNames(ctx, namings)
}

// saveProtections writes the difference between what each item protected and what it protects now.
func (l *Ledger) saveProtections(ctx context.Context) error {
	var begun, ended []store.Naming
	for _, e := range l.order {
		begun = appendMissing(begun, e.ID, e.Protects, e.before.Protects)
		ended = appendMissing(ended, e.ID, e.before.Protects, e.Protects)
	}
	if err := l.tx.EndProtections(ctx, ended); err != nil {
		return err
	}
	return l.tx.AddProtections(ctx, begun)
}

// appendMissing appends those of an item's names that the sorted list lacks.
func appendMissing(namings []store.Naming, itemID int64, names, sorted []int64) []store.Naming {
	for _, name := range names {
		if _, found := slices.BinarySearch(sorted, name); !found {
			namings = append(namings, store.Naming{Name: name, ItemID: itemID})
		}
	}
	return namings
}

func (l *Ledger) saveCleanups(ctx context.Context) error {
	var fresh, changed []*store.Cleanup
	for _, e := range l.order {
		for _, c := range e.Cleanups {
			c.ItemID = e.ID
			if c.ID == 0 {
				fresh = append(fresh, c)
			} else if l.dirty[c] {
				changed = append(changed, c)
			}
		}
	}
	if err := l.tx.DeleteCleanups(ctx, l.dropped); err != nil {
		return err
	}
	if err := l.tx.InsertCleanups(ctx, fresh); err != nil {
		return err
	}
	if err := l.tx.UpdateCleanups(ctx, changed); err != nil {
		return err
	}
	if err := l.tx.Linger(ctx, l.lingering); err != nil {
		return err
	}
	return l.tx.Wake(ctx, l.wakes...)
}

// saveUsage moves each tenant's counters by the difference that its items
// made, so a repeated event moves nothing.
func (l *Ledger) saveUsage(ctx context.Context) error {
	var changes []store.UsageChange
	index := map[string]int{}
	for _, e := range l.order {
		if e.Quota == e.before.Quota {
			continue
		}
		i, ok := index[e.Tenant]
		if !ok {
			i, index[e.Tenant] = len(changes), len(changes)
			changes = append(changes, store.UsageChange{Tenant: e.Tenant})
		}
		changes[i].Used += e.Used - e.before.Used
		changes[i].Reserved += e.Reserved - e.before.Reserved
		changes[i].Trashed += e.Trashed - e.before.Trashed
	}
	return l.tx.MoveUsage(ctx, changes)
}
