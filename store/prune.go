package store

import (
	"context"
	"time"

	"github.com/lib/pq"
)

// PruneLog removes a step's worth of audit rows and resolved dead letters from
// before a time, and returns how many.
func (tx *Tx) PruneLog(ctx context.Context, before time.Time) (int, error) {
	if _, err := tx.exec(ctx, `SET LOCAL reaper.pruning = on`); err != nil {
		return 0, err
	}
	return one[int](ctx, tx.Reader, `
		WITH audit AS (DELETE FROM reaper.audit WHERE id = ANY (ARRAY(
			SELECT id FROM (SELECT id, at FROM reaper.audit ORDER BY id LIMIT $2) oldest WHERE at < $1)) RETURNING 1),
		letters AS (DELETE FROM reaper.dead_letters WHERE id = ANY (ARRAY(
			SELECT id FROM reaper.dead_letters WHERE resolution <> '' AND stored_at < $1 LIMIT $2)) RETURNING 1),
		reclaimed AS (DELETE FROM reaper.reclaimed WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM reaper.reclaimed WHERE at < (SELECT before FROM reaper.horizon) ORDER BY at LIMIT $2))),
		moved AS (UPDATE reaper.horizon SET before = $1 WHERE before < $1 AND EXISTS (SELECT FROM letters))
		SELECT (SELECT count(*) FROM audit) + (SELECT count(*) FROM letters)`, before, step)
}

// PruneTurn reports whether this process is the one to prune now.
func (tx *Tx) PruneTurn(ctx context.Context) (bool, error) { return tx.turn(ctx, lockPrune) }

// LockFinished locks items that were done with before a time, and that no later
// event or cleanup has touched. Holds, snapshots, projects and tenants are never
// among them: their facts bear on items still to come.
func (tx *Tx) LockFinished(ctx context.Context, before time.Time, limit int) ([]*Item, error) {
	return tx.items(ctx, `SELECT `+itemColumns+finished, before, limit)
}

// LockFinishedRefs is LockFinished without the records, which may be large.
func (tx *Tx) LockFinishedRefs(ctx context.Context, before time.Time, limit int) ([]Ref, error) {
	return all[Ref](ctx, tx.Reader, `SELECT tenant_id, kind, name`+finished, before, limit)
}

const finished = ` FROM reaper.items i
		WHERE i.purged_at < $1 AND i.protects IS NULL AND i.kind IN ('file', 'upload', 'transcode', 'object')
		  AND (SELECT true FROM reaper.cleanups WHERE item_id = i.id LIMIT 1) IS NULL
		  AND coalesce(i.last_event_at < $1, true)
		  AND NOT EXISTS (SELECT FROM json_array_elements(i.record->'facts') f
			WHERE greatest((f->>'seen')::timestamptz, (f->>'stored')::timestamptz) >= $1)
		  AND NOT EXISTS (SELECT FROM json_array_elements(i.purges) p WHERE (p->>'finished')::timestamptz >= $1)
		ORDER BY i.purged_at LIMIT $2 FOR UPDATE SKIP LOCKED`

// PruneItems removes locked items with their names. A file's shares go with it,
// or they would be live again.
func (tx *Tx) PruneItems(ctx context.Context, items []*Item, before time.Time) error {
	if len(items) == 0 {
		return nil
	}
	var ids, names, named pq.Int64Array
	for _, item := range items {
		ids = append(ids, item.ID)
		for _, f := range item.Record.Facts {
			for _, a := range f.Artifacts {
				names, named = append(names, a.Name()), append(named, item.ID)
			}
		}
	}
	_, err := tx.exec(ctx, `
		WITH items AS (DELETE FROM reaper.items WHERE id = ANY ($1) RETURNING tenant_id, kind, name),
		shares AS (DELETE FROM reaper.shares s USING items i WHERE (s.tenant_id, 'file', s.file_id) = (i.tenant_id, i.kind, i.name)),
		outcomes AS (DELETE FROM reaper.outcomes WHERE item_id = ANY ($1)),
		names AS (DELETE FROM reaper.names WHERE (name, item_id) IN (SELECT * FROM unnest($2::bigint[], $3::bigint[])))
		UPDATE reaper.horizon SET before = $4 WHERE before < $4`, ids, names, named, before)
	return err
}

// Horizon is the time before which records may have been pruned; zero if none was.
func (r Reader) Horizon(ctx context.Context) (time.Time, error) {
	return one[time.Time](ctx, r, `SELECT greatest(before, '0001-01-01 00:00:00+00') FROM reaper.horizon`)
}
