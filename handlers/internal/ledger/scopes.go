package ledger

import (
	"context"
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// loadScopes reads the facts of the tenants and projects that the ledger's
// items may lie in. The scope lock keeps them current until the commit.
func loadScopes(ctx context.Context, r store.Reader, items []*store.Item) (state.Scopes, error) {
	scopes := state.Scopes{Facts: map[store.Ref][]store.Fact{}, Restores: map[string][]store.Fact{}}
	if len(items) == 0 {
		return scopes, nil
	}
	var refs []store.Ref
	var tenants []string
	want := func(ref store.Ref) {
		if _, ok := scopes.Facts[ref]; !ok {
			scopes.Facts[ref], refs = nil, append(refs, ref)
			if ref.Kind == store.Tenant {
				tenants = append(tenants, ref.Tenant)
			}
		}
	}
	want(store.Ref{Tenant: events.AllTenants, Kind: store.Tenant})
	for _, item := range items {
		want(store.Ref{Tenant: item.Tenant, Kind: store.Tenant})
		for _, f := range item.Record.Facts {
			if f.ProjectID != "" {
				want(store.Ref{Tenant: item.Tenant, Kind: store.Project, Name: f.ProjectID})
			}
		}
	}
	found, err := r.Items(ctx, refs)
	if err != nil {
		return scopes, err
	}
	for _, item := range found {
		scopes.Facts[item.Ref] = item.Record.Facts
	}
	restored, err := r.Restored(ctx, tenants)
	for _, s := range restored {
		for _, f := range s.Restores {
			if f.TakenAt.IsZero() {
				f.TakenAt = s.TakenAt
			}
			scopes.Restores[s.Tenant] = append(scopes.Restores[s.Tenant], f)
		}
	}
	return scopes, err
}

// saveScopes passes on the changes to holds, snapshots, projects and tenants:
// it writes their tables, wakes what waited for them, and starts their cascades.
func (l *Ledger) saveScopes(ctx context.Context) error {
	var holdRefs []store.Ref
	var holds []store.Hold
	var catalog []store.CatalogEntry
	var cascades []store.Scope
	for _, e := range l.order {
		if !e.added {
			continue
		}
		switch e.Kind {
		case store.HoldKind:
			holdRefs, holds = append(holdRefs, e.Ref), append(holds, state.Holds(e.Ref, e.Record)...)
			l.wakes = append(l.wakes, guard.Wake(e.Ref))
		case store.SnapshotKind:
			entry := state.Snapshot(e.Ref, e.Record)
			catalog, l.wakes = append(catalog, entry), append(l.wakes, guard.Wake(e.Ref), guard.WakeCatalog+e.Tenant)
			if len(entry.Restores) > 0 {
				cascades = append(cascades, store.Scope{Tenant: e.Tenant})
			}
		case store.Project, store.Tenant:
			cascades = append(cascades, store.Scope{Tenant: e.Tenant, ProjectID: e.Name})
		}
	}
	if slices.Contains(l.wakes, guard.WakeCatalog+events.AllTenants) {
		if err := l.tx.WakeUnder(ctx, guard.WakeCatalog); err != nil {
			return err
		}
	}
	if err := l.tx.SetHolds(ctx, holdRefs, holds); err != nil {
		return err
	}
	if err := l.tx.SetSnapshots(ctx, catalog); err != nil {
		return err
	}
	return l.tx.StartCascades(ctx, cascades)
}
