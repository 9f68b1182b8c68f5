package store

import (
	"context"
	"time"
)

// Unsettled is an item that a cascade had to pass by. It is tried again until
// it is settled, and its project and tenant count as unfinished until then.
type Unsettled struct {
	Ref
	Attempts int       `db:"attempts" json:"attempts"`
	DueAt    time.Time `db:"due_at" json:"due_at"`
	// Error is why Postgres refused it last.
	Error string `db:"error" json:"error"`
}

const givenRefs = `json_to_recordset($1) AS r (tenant_id text, kind text, name text)`

// SetAside records that items are unsettled, and due to be tried at once.
func (tx *Tx) SetAside(ctx context.Context, refs []Ref) error {
	return write(ctx, tx.Reader, `INSERT INTO reaper.unsettled (tenant_id, kind, name, project_id)
		SELECT tenant_id, kind, name, i.project_id FROM `+givenRefs+` JOIN reaper.items i USING (tenant_id, kind, name)
		ORDER BY 1, 2, 3
		ON CONFLICT (tenant_id, kind, name) DO UPDATE SET project_id = excluded.project_id, due_at = now()`, refs)
}

// TakeUnsettled returns unsettled items that are due, and counts an attempt for
// each. The wait for the next one doubles from a second up to five minutes.
func (db *DB) TakeUnsettled(ctx context.Context, limit int) ([]Ref, error) {
	return all[Ref](ctx, db.Reader, `UPDATE reaper.unsettled
		SET attempts = attempts + 1, due_at = now() + least(2 ^ least(attempts, 10), 300) * interval '1s'
		WHERE ctid = ANY (ARRAY(SELECT ctid FROM reaper.unsettled WHERE due_at <= now()
			ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED))
		RETURNING tenant_id, kind, name`, limit)
}

// MarkSettled forgets that items were unsettled.
func (tx *Tx) MarkSettled(ctx context.Context, refs []Ref) error {
	return write(ctx, tx.Reader, `DELETE FROM reaper.unsettled
		WHERE (tenant_id, kind, name) IN (SELECT * FROM `+givenRefs+`)`, refs)
}

// NoteRefusal records why an item is still unsettled.
func (db *DB) NoteRefusal(ctx context.Context, ref Ref, cause error) error {
	_, err := db.exec(ctx, `UPDATE reaper.unsettled SET error = $4 WHERE (tenant_id, kind, name) = ($1, $2, $3)`,
		ref.Tenant, ref.Kind, ref.Name, Text(cause.Error()))
	return err
}

// Refusals returns the first of the unsettled items that Postgres refused by themselves.
func (r Reader) Refusals(ctx context.Context, limit int) ([]Unsettled, error) {
	return all[Unsettled](ctx, r, `SELECT tenant_id, kind, name, attempts, due_at, error FROM reaper.unsettled
		WHERE error <> '' ORDER BY 1, 2, 3 LIMIT $1`, limit)
}
