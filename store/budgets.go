package store

import (
	"context"
	"time"
)

// Spent is how many files were claimed in the last hour, and when the first of them leaves that hour.
type Spent struct {
	Files int       `db:"files"`
	Eases time.Time `db:"eases"`
}

// Spent reads the last hour's claims.
func (r Reader) Spent(ctx context.Context) (Spent, error) {
	return one[Spent](ctx, r, `SELECT coalesce(sum(files), 0) AS files, coalesce(min(at), now()) + interval '1h' AS eases
		FROM reaper.spending WHERE at > now() - interval '1h'`)
}

// LockSpending makes claims take turns, so that together they stay within the budget.
func (tx *Tx) LockSpending(ctx context.Context) error {
	_, err := tx.exec(ctx, `SELECT pg_advisory_xact_lock($1, $2)`, lockClass, lockSpending)
	return err
}

// Spend records a claim of files.
func (tx *Tx) Spend(ctx context.Context, files int) error {
	_, err := tx.exec(ctx, `WITH old AS (DELETE FROM reaper.spending WHERE at <= now() - interval '1h')
		INSERT INTO reaper.spending VALUES (now(), $1)`, files)
	return err
}

// Reserve books the next turn at the delete rate that all processes share,
// and returns how long it is until that turn begins.
func (db *DB) Reserve(ctx context.Context, turn time.Duration) (time.Duration, error) {
	return one[time.Duration](ctx, db.Reader, `UPDATE reaper.throttle SET free_at = greatest(free_at, clock_timestamp()) + $1 * interval '1s'
		RETURNING ((extract(epoch FROM free_at - clock_timestamp()) - $1) * 1e9)::bigint`, turn.Seconds())
}
