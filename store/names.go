package store

import (
	"cmp"
	"context"
	"slices"
)

// Naming links a place's name to an item.
type Naming struct {
	Name   int64 `db:"name"`
	ItemID int64 `db:"item_id"`
}

var namingFields = columns[Naming]{
	numberColumn("name", func(n Naming) int64 { return n.Name }),
	numberColumn("item_id", func(n Naming) int64 { return n.ItemID }),
}

// AddNames records that items have named these places, each for the first time.
func (tx *Tx) AddNames(ctx context.Context, namings []Naming) error {
	return tx.writeNamings(ctx, namingFields.insertInto("reaper.names"), namings)
}

// AddProtections records that items have begun to protect these names.
func (tx *Tx) AddProtections(ctx context.Context, namings []Naming) error {
	return tx.writeNamings(ctx, namingFields.insertInto("reaper.protections"), namings)
}

// EndProtections records that items no longer protect these names.
func (tx *Tx) EndProtections(ctx context.Context, namings []Naming) error {
	return tx.writeNamings(ctx, `DELETE FROM reaper.protections WHERE ctid = ANY (ARRAY(
		SELECT (SELECT ctid FROM reaper.protections p
			WHERE p.name = n.name AND hashint8(p.item_id) = hashint8(n.item_id) AND p.item_id = n.item_id)
		FROM `+namingFields.rows()+`))`, namings)
}

// writeNamings sends them in the order of the indexes.
func (tx *Tx) writeNamings(ctx context.Context, query string, namings []Naming) error {
	sorted := slices.Clone(namings)
	slices.SortFunc(sorted, func(a, b Naming) int { return cmp.Compare(a.Name, b.Name) })
	return namingFields.write(ctx, tx.Reader, query, sorted)
}

// Referrers returns, for each name that any item still refers to, up to two
// such items: enough to find one other than the item that asks.
func (r Reader) Referrers(ctx context.Context, names []int64) ([]Naming, error) {
	return allFromPrimary[Naming](ctx, r, `
		SELECT wanted.name, found.item_id
		FROM unnest($1::bigint[]) AS wanted (name),
		LATERAL (SELECT name, item_id FROM reaper.protections WHERE name BETWEEN wanted.name AND wanted.name
			ORDER BY name, hashint8(item_id) LIMIT 2) AS found`, bigints(names))
}

// Mention is a name that an item of some kind protects or has an open cleanup for.
type Mention struct {
	Name int64 `db:"name"`
	Kind Kind  `db:"kind"`
	// Open says that the item has an open cleanup.
	Open bool `db:"open"`
}

// Mentions returns the distinct mentions of the names.
func (r Reader) Mentions(ctx context.Context, names []int64) ([]Mention, error) {
	return all[Mention](ctx, r, `SELECT DISTINCT n.name, i.kind, i.open FROM unnest($1::bigint[]) AS wanted (name),
		LATERAL (SELECT name, item_id FROM reaper.names WHERE name = wanted.name OFFSET 0) n,
		LATERAL (SELECT kind, (SELECT true FROM reaper.cleanups WHERE item_id = i.id LIMIT 1) IS NOT NULL AS open
			FROM reaper.items i WHERE i.id = n.item_id LIMIT 1) i
		WHERE i.open OR n.item_id IN (SELECT item_id FROM reaper.protections p
			WHERE p.name = n.name AND hashint8(p.item_id) = hashint8(n.item_id))`, bigints(names))
}

// OpenUploadNames reports whether an open upload protects a name.
func (r Reader) OpenUploadNames(ctx context.Context, name int64) (bool, error) {
	return oneFromPrimary[bool](ctx, r, `SELECT EXISTS (SELECT FROM reaper.protections p JOIN reaper.items i ON i.id = p.item_id
		WHERE p.name = $1 AND i.kind = 'upload')`, name)
}

// ItemsNaming returns the latest items that have ever named one of the names.
func (r Reader) ItemsNaming(ctx context.Context, names []int64, limit int) ([]*Item, error) {
	return r.items(ctx, `SELECT `+itemColumns+` FROM reaper.items i WHERE i.id = ANY (ARRAY(
		SELECT DISTINCT item_id FROM reaper.names WHERE name = ANY ($1::bigint[]) ORDER BY 1 DESC LIMIT $2)) ORDER BY i.id`, bigints(names), limit)
}
