package report

import (
	"context"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// cleaning is a tenant's finished purge of its namespaces. It has the last word on what
// the tenant's items had left there. The zero value speaks for nothing.
type cleaning struct {
	store.Purge
	namespaces []store.Artifact
	// left is what the tenant's own purges have kept.
	left []events.Kept
	// complete says that the tenant is still deleted, and can have had nothing in any other place.
	complete bool
}

// cleaningOf ignores a purge that may have left versions or unlisted objects.
func (r *Reporter) cleaningOf(ctx context.Context, tenant string) (cleaning, error) {
	items, err := r.DB.Items(ctx, []store.Ref{{Tenant: tenant, Kind: store.Tenant}})
	if err != nil || len(items) == 0 {
		return cleaning{}, err
	}
	states, err := ledger.StatesOf(ctx, r.DB, items)
	if err != nil || states[0].Versions {
		return cleaning{}, err
	}
	c := cleaning{left: states[0].Kept}
	for _, d := range states[0].Done {
		if state.IsMain(d.Part) {
			c.Purge = d.Purge
			c.namespaces = slices.DeleteFunc(owned(d.Plan), func(a store.Artifact) bool { return !a.Deletable() })
		}
	}
	missed := slices.ContainsFunc(r.Layout, func(b events.Bucket) bool {
		return b.Shared() || !c.emptied(store.Place{Bucket: b.Name, Key: b.Folder(tenant), Prefix: true})
	})
	c.complete = !missed && !states[0].DeletedAt.IsZero()
	return c, nil
}

func (c cleaning) emptied(p store.Place) bool {
	inside := slices.ContainsFunc(c.namespaces, func(a store.Artifact) bool { return covers(a.Place, p) })
	return inside && !slices.ContainsFunc(c.left, func(k events.Kept) bool { return overlap(guard.PlaceOf(k), p) })
}

func (c cleaning) followed(t time.Time) bool { return !t.After(c.ClaimedAt) }

// overrule marks as deleted what an earlier purge had kept as rewritten.
func (c cleaning) overrule(fates []Fate) []Fate {
	for i := range fates {
		f := &fates[i]
		if f.Fate == fateKept && f.Reason == guard.Rewritten && c.followed(f.At) && c.emptied(f.Place) {
			f.Fate, f.Reason, f.At = fateDeleted, "", c.FinishedAt
			f.Rule = "kept as rewritten, and then deleted with its tenant's namespace"
		}
	}
	return fates
}

// tookKeyless reports whether the item is a file with no known key, which went with the namespaces wherever it lay.
func (c cleaning) tookKeyless(item *store.Item, st state.State) bool {
	keyless := len(st.Cleanups) == 1 && st.Cleanups[0].Plan.Unregistered && !st.Remains
	return c.complete && keyless && c.followedEventsOf(item)
}

// tookAll reports whether these artifacts of an item went with the namespaces.
func (c cleaning) tookAll(item *store.Item, artifacts []store.Artifact) bool {
	missed := slices.ContainsFunc(artifacts, func(a store.Artifact) bool { return !c.emptied(a.Place) })
	return !missed && c.followedEventsOf(item)
}

func (c cleaning) followedEventsOf(item *store.Item) bool {
	return !slices.ContainsFunc(item.Record.Facts, func(f store.Fact) bool { return !c.followed(f.Seen) })
}

// fatesOfKeyless are the namespaces, which are all that can be said of such a file's objects.
func (c cleaning) fatesOfKeyless() []Fate {
	var fates []Fate
	for _, a := range c.namespaces {
		fates = append(fates, Fate{Artifact: a, Fate: fateDeleted, At: c.FinishedAt, Namespace: true,
			Rule: "no event named the file's key, but its tenant's purge emptied this folder"})
	}
	return fates
}

// tookRest reports whether nothing is left of a purged item.
func (c cleaning) tookRest(st state.State) bool {
	working := slices.ContainsFunc(st.Cleanups, func(open state.Cleanup) bool { return open.Plan.Pass != store.Second })
	if len(c.namespaces) == 0 || st.Status != store.Purged || st.Versions || working {
		return false
	}
	return !slices.ContainsFunc(c.overrule(fates(st, nil)), func(f Fate) bool { return f.Fate == fateKept })
}
