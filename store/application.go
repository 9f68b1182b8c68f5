package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// Application is the database that holds the application's own tables.
type Application struct {
	pool    *sqlx.DB
	timeout time.Duration
}

// OpenApplication prepares a small pool of its own, so that slow queries starve nothing else.
func OpenApplication(url string, timeout time.Duration) (*Application, error) {
	pool, err := openPool(url, 4)
	if err != nil {
		return nil, fmt.Errorf("database.references_url: %w", err)
	}
	return &Application{pool, timeout}, nil
}

// Close ends the pool's connections.
func (a *Application) Close() error { return a.pool.Close() }

// Pool is for the SQL that a bucket's tables call for.
func (a *Application) Pool() *sqlx.DB { return a.pool }

// Question is a references query and the keys to ask it about.
type Question struct {
	Query string
	Keys  []string
	// Indexed says that an index should serve it, whatever Postgres estimates. Such questions come last.
	Indexed bool
}

// InUse asks one question.
func (a *Application) InUse(ctx context.Context, query string, keys []string) ([]string, error) {
	answers, err := a.Ask(ctx, []Question{{Query: query, Keys: keys}})
	if err != nil {
		return nil, err
	}
	return answers[0], nil
}

// Ask returns for each question the keys that its query names. The queries are read-only,
// and each has the timeout. With an error come the answers before the one that failed.
// A standby is asked nothing: the error is then ErrStandby.
//
// Several questions are asked twice. In one snapshot, a row that moves from one's table to
// another's is seen. But to a snapshot, a table that was since rewritten or reloaded looks empty.
func (a *Application) Ask(ctx context.Context, questions []Question) ([][]string, error) {
	answers, err := a.ask(ctx, sql.LevelReadCommitted, questions)
	if err != nil || len(questions) < 2 {
		return answers, err
	}
	inOneSnapshot, err := a.ask(ctx, sql.LevelRepeatableRead, questions)
	for i := range inOneSnapshot {
		inOneSnapshot[i] = append(inOneSnapshot[i], answers[i]...)
	}
	return inOneSnapshot, err
}

func (a *Application) ask(ctx context.Context, isolation sql.IsolationLevel, questions []Question) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(len(questions)+1)*a.timeout+10*time.Second)
	defer cancel()
	tx, err := a.pool.BeginTxx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: isolation})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	// With row_security off, a policy that would hide rows raises an error instead.
	// Postgres overestimates a look-up in a partial index, and would take longer to compile it than to run it.
	setup := fmt.Sprintf(`SET LOCAL statement_timeout = %d; SET LOCAL row_security = off; SET LOCAL jit = off`,
		max(1, a.timeout.Milliseconds()))
	if _, err := tx.ExecContext(ctx, setup); err != nil {
		return nil, err
	}
	// Behind a pooler, each transaction may reach another server.
	if err := (Reader{tx}).requirePrimary(ctx); err != nil {
		return nil, err
	}
	var answers [][]string
	for _, q := range questions {
		found, err := q.answer(ctx, Reader{tx})
		if err != nil {
			return answers, err
		}
		answers = append(answers, found)
	}
	return answers, nil
}

// answer fails on a row that is not one of the keys: such a query would
// otherwise seem to say that nothing is in use.
func (q Question) answer(ctx context.Context, r Reader) ([]string, error) {
	if q.Indexed {
		if _, err := r.exec(ctx, `SET LOCAL enable_seqscan = off`); err != nil {
			return nil, err
		}
	}
	found, err := all[string](ctx, r, q.Query, pq.StringArray(q.Keys))
	if err != nil {
		return nil, err
	}
	asked := make(map[string]bool, len(q.Keys))
	for _, key := range q.Keys {
		asked[key] = true
	}
	for _, key := range found {
		if !asked[key] {
			return nil, fmt.Errorf("it returned %.80q, which is not one of the keys in $1; it must return those keys as they are", key)
		}
	}
	return found, nil
}
