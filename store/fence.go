package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/lib/pq"
)

// knownSchema is the newest migration that this program has. Every transaction
// states it, and the fence (migration 6) refuses its writes once the schema is newer.
const knownSchema = 15

// ErrSchemaNewer says that the database has a migration which this program lacks.
var ErrSchemaNewer = errors.New("a newer Reaper has migrated the database")

// CheckSchema returns ErrSchemaNewer unless this program knows every migration that is applied.
func (db *DB) CheckSchema(ctx context.Context) error {
	applied, known, err := db.SchemaVersion(ctx)
	if err != nil || applied <= known {
		return err
	}
	return fmt.Errorf("%w: the schema is at version %d, and this program knows only %d; upgrade it",
		ErrSchemaNewer, applied, known)
}

// SchemaNewer reports that CheckSchema or the fence found the schema newer than this program.
func SchemaNewer(err error) bool {
	refusal, ok := errors.AsType[*pq.Error](err)
	fenced := ok && refusal.Code == "55000" && refusal.Constraint == "fence"
	return fenced || errors.Is(err, ErrSchemaNewer)
}

// execFenced is exec for a lone statement that the fence guards, which therefore needs a transaction.
func (db *DB) execFenced(ctx context.Context, query string, args ...any) (changed int, err error) {
	err = db.InTx(ctx, Queue, func(tx *Tx) (err error) {
		changed, err = tx.exec(ctx, query, args...)
		return err
	})
	return changed, err
}
