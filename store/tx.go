package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// Advisory locks, in the two-integer key space under one class of Reaper's own.
const (
	lockClass     = 0x52454150 // "REAP"
	lockMigration = 1
	lockScopes    = 2
	lockDispatch  = 3
	lockOutbox    = 4
	lockSpending  = 5
	lockPrune     = 6
)

// Mode says what a transaction may change.
type Mode int

const (
	// Queue transactions move rows between queues and read no facts.
	Queue Mode = iota
	// Items transactions change items, side by side with each other.
	Items
	// Scopes transactions also change what applies to many items at once, such
	// as a hold. They run alone, so no other acts on a stale view of it.
	Scopes
)

// errRace says that another transaction created the same item first.
var errRace = errors.New("another process created the same item")

// ErrRollBack, returned by a transaction's work, discards that work without an error.
var ErrRollBack = errors.New("dry run")

// Tx is one transaction. It locks scopes, then items, cleanups and counters,
// each in a fixed order.
type Tx struct {
	Reader
	// readBefore has the plans that Recall was given. It is a pointer, so that a Tx can be compared.
	readBefore *readPlans
}

// begin makes the commit durable whatever the server's default, and has
// Postgres end the transaction of a frozen process, which frees its locks.
const begin = `SET LOCAL idle_in_transaction_session_timeout = '10s';
	SET LOCAL jit = off;
	SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';`

// InTx runs work in a transaction and commits it. It runs work again after a
// conflict with another transaction, so work must keep no state between runs.
func (db *DB) InTx(ctx context.Context, mode Mode, work func(*Tx) error) error {
	for attempt := 1; ; attempt++ {
		err := db.once(ctx, mode, work)
		if errors.Is(err, ErrRollBack) {
			return nil
		}
		conflict := errors.Is(err, errRace) || sqlState(err)[:2] == "40"
		if !conflict || attempt == 10 {
			return err
		}
	}
}

func (db *DB) once(ctx context.Context, mode Mode, work func(*Tx) error) error {
	tx, err := db.pool.BeginTxx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	setup := begin + fmt.Sprintf("SET LOCAL reaper.schema = %d;", knownSchema)
	switch mode {
	case Items:
		setup += fmt.Sprintf("SELECT pg_advisory_xact_lock_shared(%d, %d)", lockClass, lockScopes)
	case Scopes:
		setup += fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, %d)", lockClass, lockScopes)
	case Queue:
	}
	if _, err := tx.ExecContext(ctx, setup); err != nil {
		return err
	}
	if err := work(&Tx{Reader: Reader{tx}}); err != nil {
		return err
	}
	return tx.Commit()
}

// errTooLate says that a transaction was given up because its time had passed.
var errTooLate = errors.New("the transaction ran past its time limit")

// CommitBy, as a transaction's last statement, has Postgres refuse a commit
// that arrives after limit on its own clock, even from a frozen process.
func (tx *Tx) CommitBy(ctx context.Context, limit time.Time) error {
	_, err := one[string](ctx, tx.Reader, `
		SELECT set_config('idle_in_transaction_session_timeout', ms::text, true)
		FROM (SELECT (extract(epoch FROM $1::timestamptz - clock_timestamp()) * 1000)::bigint AS ms) AS remaining
		WHERE ms > 0`, limit)
	if errors.Is(err, ErrNotFound) {
		return errTooLate
	}
	return err
}

// turn takes a lock that one process holds at a time, or reports that another has it.
func (tx *Tx) turn(ctx context.Context, lock int) (bool, error) {
	return one[bool](ctx, tx.Reader, `SELECT pg_try_advisory_xact_lock($1, $2)`, lockClass, lock)
}
