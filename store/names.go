package store

import (
	"context"

	"github.com/lib/pq"
)

// Naming links a place's name to an item.
type Naming struct {
	Name   int64 `db:"name"`
	ItemID int64 `db:"item_id"`
}

// AddNames records that items have named these places, each for the first time.
func (tx *Tx) AddNames(ctx context.Context, namings []Naming) error {
	return tx.execNamings(ctx, `INSERT INTO reaper.names SELECT * FROM unnest($1::bigint[], $2::bigint[]) ORDER BY 1`,
		namings)
}

// AddProtections records that items have begun to protect these names.
func (tx *Tx) AddProtections(ctx context.Context, namings []Naming) error {
	return tx.execNamings(ctx, `INSERT INTO reaper.protections SELECT * FROM unnest($1::bigint[], $2::bigint[])
		ORDER BY 1`, namings)
}

// EndProtections records that items no longer protect these names.
func (tx *Tx) EndProtections(ctx context.Context, namings []Naming) error {
	return tx.execNamings(ctx, `DELETE FROM reaper.protections WHERE ctid = ANY (ARRAY(
		SELECT (SELECT ctid FROM reaper.protections p
			WHERE p.name = ended.name AND hashint8(p.item_id) = hashint8(ended.item_id) AND p.item_id = ended.item_id)
		FROM unnest($1::bigint[], $2::bigint[]) AS ended (name, item_id)))`, namings)
}

// execNamings runs one statement over namings, which it receives as names in $1 and items in $2.
func (tx *Tx) execNamings(ctx context.Context, query string, namings []Naming) error {
	if len(namings) == 0 {
		return nil
	}
	var names, items pq.Int64Array
	for _, n := range namings {
		names = append(names, n.Name)
		items = append(items, n.ItemID)
	}
	_, err := tx.exec(ctx, query, names, items)
	return err
}

// Referrers returns, for each name that any item still refers to, up to two
// such items: enough to find one other than the item that asks.
func (r Reader) Referrers(ctx context.Context, names []int64) ([]Naming, error) {
	return allFromPrimary[Naming](ctx, r, `
		SELECT wanted.name, found.item_id
		FROM unnest($1::bigint[]) AS wanted (name),
		LATERAL (SELECT name, item_id FROM reaper.protections WHERE name BETWEEN wanted.name AND wanted.name
			ORDER BY name, hashint8(item_id) LIMIT 2) AS found`, pq.Int64Array(names))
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
			WHERE p.name = n.name AND hashint8(p.item_id) = hashint8(n.item_id))`, pq.Int64Array(names))
}

// OpenUploadNames reports whether an open upload protects a name.
func (r Reader) OpenUploadNames(ctx context.Context, name int64) (bool, error) {
	return oneFromPrimary[bool](ctx, r, `SELECT EXISTS (SELECT FROM reaper.protections p JOIN reaper.items i ON i.id = p.item_id
		WHERE p.name = $1 AND i.kind = 'upload')`, name)
}

// ItemsNaming returns the latest items that have ever named one of the names.
func (r Reader) ItemsNaming(ctx context.Context, names []int64, limit int) ([]*Item, error) {
	return all[*Item](ctx, r, `SELECT `+itemColumns+` FROM reaper.items i WHERE i.id = ANY (ARRAY(
		SELECT DISTINCT item_id FROM reaper.names WHERE name = ANY ($1) ORDER BY 1 DESC LIMIT $2)) ORDER BY i.id`, pq.Int64Array(names), limit)
}
