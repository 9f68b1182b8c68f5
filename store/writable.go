package store

import "context"

// CheckWritable fails if Postgres would refuse a write, as it does when it is read-only. It changes no row.
func (db *DB) CheckWritable(ctx context.Context) error {
	_, err := db.exec(ctx, `DELETE FROM reaper.journal WHERE false`)
	return err
}
