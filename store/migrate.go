package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Migrate brings the schema up to date and returns how many migrations it
// applied. Any number of processes may call it at once. It returns ErrSchemaNewer
// if the schema is ahead of this program.
func (db *DB) Migrate(ctx context.Context) (int, error) {
	// The lock is taken here and not by goose, because it must also cover
	// creating the schema in which goose keeps its own table.
	lock, err := db.lockMigrations(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { _ = lock.Rollback() }()
	if err := db.CheckSchema(ctx); err != nil {
		return 0, err
	}
	// CREATE SCHEMA IF NOT EXISTS would need the right to create one even when it is there.
	if _, err := db.exec(ctx, `DO $$ BEGIN
		IF to_regnamespace('reaper') IS NULL THEN CREATE SCHEMA reaper; END IF; END $$`); err != nil {
		return 0, fmt.Errorf("create schema reaper: %w", err)
	}
	provider, err := db.migrator()
	if err != nil {
		return 0, err
	}
	applied, err := provider.Up(ctx)
	if err != nil {
		return 0, fmt.Errorf("migrate schema reaper: %w", err)
	}
	return len(applied), nil
}

// lockMigrations returns a transaction that holds the lock. It waits outside any transaction:
// behind a pooler, those who wait could otherwise take every connection from the one who migrates.
func (db *DB) lockMigrations(ctx context.Context) (*sqlx.Tx, error) {
	for {
		tx, err := db.pool.BeginTxx(ctx, nil)
		if err != nil {
			return nil, err
		}
		held := false
		if _, err = tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`); err == nil {
			held, err = (&Tx{Reader: Reader{tx}}).turn(ctx, lockMigration)
		}
		if held {
			return tx, nil
		}
		_ = tx.Rollback()
		if err != nil {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// migrator makes no connection.
func (db *DB) migrator() (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, db.pool.DB, files,
		goose.WithTableName("reaper.migrations"), goose.WithDisableGlobalRegistry(true))
}

// SchemaVersion returns the last migration applied, or 0, and the last that this
// program has. It does not ask goose for the first, which would create its table.
func (db *DB) SchemaVersion(ctx context.Context) (applied, known int64, err error) {
	applied, err = one[int64](ctx, db.Reader, `SELECT coalesce(max(version_id), 0) FROM reaper.migrations`)
	if SchemaMissing(err) {
		err = nil
	}
	return applied, knownSchema, err
}
