package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lib/pq"
)

// Kind is the sort of thing an item is.
type Kind string

// The kinds of item.
const (
	File      Kind = "file"
	Upload    Kind = "upload"
	Transcode Kind = "transcode"
	// Object is a key that no file owns: a superseded one, or an orphan.
	Object  Kind = "object"
	Project Kind = "project"
	// Tenant is the one item of a tenant whose name is empty.
	Tenant       Kind = "tenant"
	HoldKind     Kind = "hold"
	SnapshotKind Kind = "snapshot"
)

// Wide reports whether an item of this kind bears on other items.
func (k Kind) Wide() bool { return k == Project || k == Tenant || k == HoldKind || k == SnapshotKind }

// Status is where an item stands. It is empty while only side facts are known.
type Status string

// The statuses, as the view reaper.file_status shows them.
const (
	Active      Status = "active"
	SoftDeleted Status = "soft_deleted"
	Purging     Status = "purging"
	Purged      Status = "purged"
)

// Ref identifies an item.
type Ref struct {
	Tenant string `db:"tenant_id" json:"tenant_id"`
	Kind   Kind   `db:"kind" json:"kind"`
	Name   string `db:"name" json:"name"`
}

// Quota is what an item adds to its tenant's counters.
type Quota struct {
	Used     int64 `db:"used" json:"used"`
	Reserved int64 `db:"reserved" json:"reserved"`
	Trashed  int64 `db:"trashed" json:"trashed"`
}

// Summary is the part of an item's state that SQL needs.
type Summary struct {
	Status     Status    `db:"status" json:"status"`
	ProjectID  string    `db:"project_id" json:"project_id"`
	FileID     string    `db:"file_id" json:"file_id"`
	DeletedAt  time.Time `db:"deleted_at" json:"deleted_at,omitzero"`
	PurgeAfter time.Time `db:"purge_after" json:"purge_after,omitzero"`
	PurgedAt   time.Time `db:"purged_at" json:"purged_at,omitzero"`
	// SharesFrom is the time before which the file's shares are revoked.
	SharesFrom time.Time `db:"shares_from" json:"shares_from,omitzero"`
	Quota
	// Remains says that a purge left a version or an object behind.
	Remains bool `db:"remains" json:"remains"`
	// HasOutcomes says that its deletions are told by rows of their own; see Outcome.
	HasOutcomes bool `db:"has_outcomes" json:"-"`
	// Protects holds the sorted names of the places that the item refers to.
	Protects pq.Int64Array `db:"protects" json:"protects,omitempty"`
}

// Equal reports whether storing o in place of s would change nothing.
func (s Summary) Equal(o Summary) bool {
	return s.Status == o.Status && s.ProjectID == o.ProjectID && s.FileID == o.FileID &&
		s.DeletedAt.Equal(o.DeletedAt) && s.PurgeAfter.Equal(o.PurgeAfter) && s.PurgedAt.Equal(o.PurgedAt) &&
		s.SharesFrom.Equal(o.SharesFrom) && s.Quota == o.Quota && s.Remains == o.Remains &&
		s.HasOutcomes == o.HasOutcomes && slices.Equal(s.Protects, o.Protects)
}

// Item is one thing that events speak of. Its ID is zero until it is stored.
type Item struct {
	ID int64 `db:"id" json:"id,omitempty"`
	Ref
	Summary
	Record Record `db:"record" json:"-"`
	// SameFacts says that of the record, only the purges differ from what is stored.
	SameFacts bool `db:"-" json:"-"`
}

var refFields = columns[Ref]{
	textColumn("tenant_id", func(r Ref) string { return r.Tenant }),
	textColumn("kind", func(r Ref) string { return string(r.Kind) }),
	textColumn("name", func(r Ref) string { return r.Name }),
}

// itemsByRef reads the items one by one in the order given, so it also locks them in that order.
func itemsByRef(locking string) string {
	return `SELECT i.* FROM ` + refFields.rows() + `, LATERAL (SELECT ` + itemColumns + ` FROM reaper.items i
		WHERE (i.tenant_id, i.kind, i.name) = (n.tenant_id, n.kind, n.name) OFFSET 0 ` + locking + `) i`
}

var readItems, lockItems = itemsByRef(""), itemsByRef("FOR UPDATE")

// compareRefs is the order in which transactions lock and add items.
func compareRefs(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// Items reads those of the items that exist.
func (r Reader) Items(ctx context.Context, refs []Ref) ([]*Item, error) {
	return r.itemsOf(ctx, readItems, refs)
}

// LockItems reads and locks those of the items that exist.
func (tx *Tx) LockItems(ctx context.Context, refs []Ref) ([]*Item, error) {
	return tx.itemsOf(ctx, lockItems, refs)
}

// itemsOf returns each item once, in the order of the ids.
func (r Reader) itemsOf(ctx context.Context, query string, refs []Ref) ([]*Item, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	sorted := slices.Clone(refs)
	slices.SortFunc(sorted, compareRefs)
	args, err := refFields.args(slices.Compact(sorted))
	if err != nil {
		return nil, err
	}
	items, err := r.items(ctx, query, args...)
	slices.SortFunc(items, func(a, b *Item) int { return cmp.Compare(a.ID, b.ID) })
	return items, err
}

// LargeItems returns the size in bytes of those of the items whose record is large. It reads no record.
func (r Reader) LargeItems(ctx context.Context, refs []Ref) (map[Ref]int, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	// Most deployments have no large item, which one probe of the index items_largest shows.
	some, err := one[bool](ctx, r, `SELECT max(large_bytes) IS NOT NULL FROM reaper.items`)
	if !some {
		return nil, err
	}
	type row struct {
		Ref
		Bytes int `db:"large_bytes"`
	}
	rows, err := over[row](ctx, r, `SELECT r.*, i.large_bytes FROM `+givenRefs+`, LATERAL (
		SELECT large_bytes FROM reaper.items
		WHERE (tenant_id, kind, name) = (r.tenant_id, r.kind, r.name) AND large_bytes IS NOT NULL LIMIT 1) i`, refs)
	sizes := make(map[Ref]int, len(rows))
	for _, large := range rows {
		sizes[large.Ref] = large.Bytes
	}
	return sizes, err
}

// largeBytes is the column items.large_bytes for the record of row n.
const largeBytes = `CASE WHEN octet_length(n.record::text) > 4096 THEN octet_length(n.record::text) END`

var insertItems = `INSERT INTO reaper.items (` + newItemFields.names() + `, large_bytes)
	SELECT *, ` + largeBytes + ` FROM ` + newItemFields.rows() + `
	ON CONFLICT DO NOTHING RETURNING id, tenant_id, kind, name`

// InsertItems stores new items and sets their IDs. If another transaction
// stored one of them first, InTx starts again and finds it.
func (tx *Tx) InsertItems(ctx context.Context, items []*Item) error {
	type row struct {
		ID int64 `db:"id"`
		Ref
	}
	sorted := slices.Clone(items)
	slices.SortFunc(sorted, func(a, b *Item) int { return compareRefs(a.Ref, b.Ref) })
	rows, err := overColumns[row](ctx, tx.Reader, insertItems, newItemFields, rowsOf(sorted))
	if err != nil {
		return err
	}
	if len(rows) != len(items) {
		return errRace
	}
	ids := make(map[Ref]int64, len(rows))
	for _, r := range rows {
		ids[r.Ref] = r.ID
	}
	for _, item := range items {
		item.ID = ids[item.Ref]
	}
	return nil
}

var updateItems = `UPDATE reaper.items i SET status = n.status, project_id = n.project_id, file_id = n.file_id,
		deleted_at = n.deleted_at, purge_after = n.purge_after, purged_at = n.purged_at,
		shares_from = n.shares_from, used = n.used, reserved = n.reserved, trashed = n.trashed,
		remains = n.remains, has_outcomes = n.has_outcomes, protects = n.protects,
		record = coalesce(n.record, i.record), packed = CASE WHEN n.record IS NULL THEN i.packed ELSE n.packed END,
		last_event_at = n.last_event_at, purges = n.purges, claimed_at = n.claimed_at, objects = n.objects,
		large_bytes = coalesce(` + largeBytes + `, i.large_bytes)
	FROM ` + storedItemFields.rows() + ` WHERE i.id = n.id`

// UpdateItems stores items that this transaction has locked.
func (tx *Tx) UpdateItems(ctx context.Context, items []*Item) error {
	return storedItemFields.write(ctx, tx.Reader, updateItems, rowsOf(items))
}
