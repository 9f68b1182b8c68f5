package handlers

import (
	"context"
	"errors"
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
)

// cascadeStep is how many items one transaction of a cascade settles.
const cascadeStep = 1000

// tenantDeleted also names the tenant's own namespaces, to be cleaned last.
func (h *Handlers) tenantDeleted(tenant string, f store.Fact, e events.TenantDeleted) effect {
	f = h.deletion(f, e.Grace, e.Erase)
	for _, b := range h.layout {
		if !b.Shared() {
			f.Artifacts = append(f.Artifacts, store.Artifact{Role: store.Derivative, Place: store.Place{Bucket: b.Name, Key: b.Folder(tenant), Prefix: true}})
		}
	}
	return on(tenant, store.Tenant, "", f)
}

// Cascade settles the next items of a scope that changed, and reports whether
// there was a step to take. It decides nothing: a claim reads the scope's facts itself.
func (h *Handlers) Cascade(ctx context.Context) (bool, error) {
	var err error
	var scope store.Scope
	// If Postgres refuses a step's data, smaller steps get as far as the item at fault.
	for size := cascadeStep; size > 0; size /= 10 {
		err = h.db.InTx(ctx, store.Items, func(tx *store.Tx) error {
			c, err := tx.NextCascade(ctx)
			if scope = c.Scope; err != nil {
				return err
			}
			return h.cascadeIn(ctx, tx, c, size)
		})
		if !store.Refused(err) {
			break
		}
	}
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	if store.Refused(err) {
		err = errors.Join(err, h.db.DeferCascade(ctx, scope))
	}
	return err == nil, err
}

func (h *Handlers) cascadeIn(ctx context.Context, tx *store.Tx, c store.Cascade, size int) error {
	members, err := tx.Members(ctx, c.Scope, c.After, size)
	if err != nil {
		return err
	}
	l, err := ledger.Lock(ctx, tx, h.cached, members)
	if err == nil {
		err = l.Commit(ctx)
	}
	switch {
	case err != nil:
		return err
	case len(members) < size:
		return tx.EndCascade(ctx, c.Scope)
	default:
		return tx.AdvanceCascade(ctx, c.Scope, members[len(members)-1])
	}
}

// remains is what the purges in a job's project or tenant left behind, for its final receipt.
func (h *Handlers) remains(ctx context.Context, j *job) error {
	items, err := h.db.Remaining(ctx, store.Scope{Tenant: j.Tenant, ProjectID: j.Plan.ProjectID}, 1000)
	if err != nil {
		return err
	}
	states, err := ledger.StatesOf(ctx, h.db.Reader, items)
	for _, s := range states {
		j.versioned = j.versioned || s.Versions
		for _, k := range s.Kept {
			// The tenant's own purge speaks for whatever lies in its namespaces.
			if !slices.ContainsFunc(store.Place{Bucket: k.Bucket, Key: k.Key, Prefix: k.Prefix}.Covering(), j.names) {
				j.members = append(j.members, k)
			}
		}
	}
	return err
}
