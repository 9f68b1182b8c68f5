// Package store keeps Reaper's state in Postgres and holds all of its SQL.
// It is the service's own, and of the project it imports only events.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// ErrNotFound says that no row has the id asked for.
var ErrNotFound = errors.New("not found")

// DB is a pool of connections to Reaper's database.
type DB struct {
	Reader
	pool *sqlx.DB
}

// Reader holds the queries that work both inside and outside a transaction.
type Reader struct {
	q sqlx.ExtContext
}

// Open prepares a pool of at most conns connections. It does not connect.
func Open(url string, conns int) (*DB, error) {
	pool, err := openPool(url, conns)
	if err != nil {
		return nil, fmt.Errorf("database.url: %w", err)
	}
	return &DB{Reader: Reader{pool}, pool: pool}, nil
}

// Close ends the pool's connections.
func (db *DB) Close() error { return db.pool.Close() }

// Now reads the database's clock, by which every deadline is judged.
func (r Reader) Now(ctx context.Context) (time.Time, error) {
	return one[time.Time](ctx, r, `SELECT clock_timestamp()`)
}

// Refused reports that Postgres rejected the data itself, or that a trigger
// did, so the same rows would fail again while others may pass.
func Refused(err error) bool {
	return slices.Contains([]string{"09", "22", "23", "27", "2F", "38", "39", "54", "P0"}, sqlState(err)[:2])
}

// SchemaMissing reports that Reaper's schema or one of its tables is gone.
func SchemaMissing(err error) bool {
	return sqlState(err) == "42P01" || sqlState(err) == "3F000"
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pq.Error](err); ok && len(e.Code) == 5 {
		return string(e.Code)
	}
	return "00000"
}

func one[T any](ctx context.Context, r Reader, query string, args ...any) (T, error) {
	var row T
	err := sqlx.GetContext(ctx, r.q, &row, query, args...)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	return row, err
}

func all[T any](ctx context.Context, r Reader, query string, args ...any) ([]T, error) {
	var rows []T
	err := sqlx.SelectContext(ctx, r.q, &rows, query, args...)
	return rows, err
}

// exec returns the number of rows changed.
func (r Reader) exec(ctx context.Context, query string, args ...any) (int, error) {
	result, err := r.q.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

// storedJSON writes what encoding/json would, at about half the cost.
var storedJSON = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsonv1.OmitEmptyWithLegacySemantics(true),
	json.FormatNilSliceAsNull(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// write runs one statement over rows, which it receives as a JSON array in $1.
func write[T any](ctx context.Context, r Reader, query string, rows []T) error {
	if len(rows) == 0 {
		return nil
	}
	batch, err := json.Marshal(rows, storedJSON)
	if err == nil {
		_, err = r.exec(ctx, query, string(batch))
	}
	return err
}

// over is write for a statement that returns rows.
func over[R, T any](ctx context.Context, r Reader, query string, rows []T) ([]R, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	batch, err := json.Marshal(rows, storedJSON)
	if err != nil {
		return nil, err
	}
	return all[R](ctx, r, query, string(batch))
}

func scanJSON[T any](src any, into *T) error {
	switch text := src.(type) {
	case nil:
		return nil
	case []byte:
		return json.Unmarshal(text, into, storedJSON)
	default:
		return fmt.Errorf("expected a JSON column, got %T", src)
	}
}

// orZero selects a nullable time column so that NULL scans as Go's zero time.
func orZero(column string) string {
	_, name, _ := strings.Cut(column, ".")
	return "coalesce(" + column + ", '0001-01-01 00:00:00+00') AS " + name
}

// Text makes a message storable: Postgres text holds no NUL or invalid UTF-8.
func Text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}
