package store

import (
	"context"

	"github.com/lib/pq"
)

// everyTenant selects, as tenants, each tenant that has an item, with one step in an index for each.
const everyTenant = `WITH RECURSIVE tenants (id) AS (
	SELECT min(tenant_id) FROM reaper.items
	UNION ALL
	SELECT (SELECT min(tenant_id) FROM reaper.items WHERE tenant_id > t.id) FROM tenants t WHERE t.id IS NOT NULL) `

// SomeTenants returns the first tenants that have an item.
func (r Reader) SomeTenants(ctx context.Context, limit int) ([]string, error) {
	return all[string](ctx, r, everyTenant+`SELECT id FROM tenants WHERE id <> '*' LIMIT $1`, limit)
}

// Named returns every project and hold that has an id, in any tenant. A project needs no event of its own.
func (r Reader) Named(ctx context.Context, id string) ([]Ref, error) {
	const ownItem = `(SELECT true FROM reaper.items i WHERE (i.tenant_id, i.kind, i.name) = (t.id, k.kind, $1))`
	return all[Ref](ctx, r, everyTenant+`SELECT t.id AS tenant_id, k.kind, $1::text AS name
		FROM tenants t, (VALUES ('project'), ('hold')) AS k (kind)
		WHERE `+ownItem+` OR k.kind = 'project' AND (SELECT true FROM reaper.items i
			WHERE i.tenant_id = t.id AND i.project_id = $1 AND i.project_id <> '' LIMIT 1)
		ORDER BY k.kind DESC, t.id`, id)
}

// RefsOf identifies the items that have these ids.
func (r Reader) RefsOf(ctx context.Context, ids []int64) (map[int64]Ref, error) {
	items, err := all[Item](ctx, r, `SELECT id, tenant_id, kind, name FROM reaper.items WHERE id = ANY ($1)`,
		pq.Int64Array(ids))
	refs := make(map[int64]Ref, len(items))
	for _, item := range items {
		refs[item.ID] = item.Ref
	}
	return refs, err
}

// HoldItems returns the tenants' holds, standing or released, that were placed on a whole scope or on one of the files.
func (r Reader) HoldItems(ctx context.Context, tenants, files []string) ([]*Item, error) {
	return r.items(ctx, `SELECT `+itemColumns+` FROM reaper.items i WHERE i.tenant_id = ANY ($1) AND i.kind = 'hold'
		AND EXISTS (SELECT FROM json_array_elements(i.record->'facts') fact
			WHERE fact->>'subject' = 'hold.placed' AND (fact->>'file' IS NULL OR fact->>'file' = ANY ($2)))
		ORDER BY i.id`, pq.StringArray(tenants), pq.StringArray(files))
}
