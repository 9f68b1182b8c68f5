package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// ErrStandby says that the server is a replica. One that lags lacks the newest
// references, pins and holds, so Reaper asks it nothing.
var ErrStandby = errors.New("the server is a read-only standby, which may lag; point the URL at the primary")

// connectionLifetime bounds how long a connection stays with a server that its address no longer names.
const connectionLifetime = 5 * time.Minute

func openPool(url string, conns int) (*sqlx.DB, error) {
	hosts, err := parseHosts(url)
	if err != nil {
		return nil, err
	}
	pool := sqlx.NewDb(sql.OpenDB(primaryAmong(hosts)), "postgres")
	pool.SetMaxOpenConns(conns)
	pool.SetMaxIdleConns(conns)
	pool.SetConnMaxIdleTime(time.Minute)
	pool.SetConnMaxLifetime(connectionLifetime)
	return pool, nil
}

// primaryAmong connects to the first of its hosts that is no standby. It asks each
// server, because target_session_attrs believes the greeting, which a pooler may have cached.
type primaryAmong []pq.Config

// Driver is part of driver.Connector.
func (primaryAmong) Driver() driver.Driver { return &pq.Driver{} }

// Connect is part of driver.Connector.
func (hosts primaryAmong) Connect(ctx context.Context) (driver.Conn, error) {
	var failures error
	for _, host := range hosts {
		conn, err := connectToPrimary(ctx, host)
		if err == nil || len(hosts) == 1 {
			return conn, err
		}
		err = fmt.Errorf("%s: %w", net.JoinHostPort(host.Host, strconv.Itoa(int(host.Port))), err)
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
	}
	return nil, failures
}

func connectToPrimary(ctx context.Context, host pq.Config) (driver.Conn, error) {
	connector, err := pq.NewConnectorConfig(host)
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := refuseStandby(ctx, conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func refuseStandby(ctx context.Context, conn driver.Conn) error {
	session, ok := conn.(driver.ExecerContext)
	if !ok {
		return errors.New("the Postgres driver cannot run a statement")
	}
	_, err := session.ExecContext(ctx, `SELECT`+failOnStandby, nil)
	return standbyError(err)
}

// failOnStandby ends a SELECT. On a primary it sets no limit. On a standby it sets
// a negative one, which is how plain SQL raises an error whether or not there are rows.
const failOnStandby = ` LIMIT CASE WHEN pg_is_in_recovery() THEN -1 END`

// standbyError turns the error of failOnStandby into ErrStandby.
func standbyError(err error) error {
	const negativeLimit = "2201W"
	if sqlState(err) == negativeLimit {
		return ErrStandby
	}
	return err
}

// requirePrimary vouches for the rest of a transaction.
func (r Reader) requirePrimary(ctx context.Context) error {
	_, err := r.q.ExecContext(ctx, `SELECT`+failOnStandby)
	return standbyError(err)
}

// allFromPrimary is all for a query that runs outside a transaction and whose answer can
// let a delete go ahead. Behind a pooler, each such statement may reach another server.
func allFromPrimary[T any](ctx context.Context, r Reader, query string, args ...any) ([]T, error) {
	rows, err := all[T](ctx, r, onPrimary(query), args...)
	return rows, standbyError(err)
}

// oneFromPrimary is allFromPrimary for a single row.
func oneFromPrimary[T any](ctx context.Context, r Reader, query string, args ...any) (T, error) {
	row, err := one[T](ctx, r, onPrimary(query), args...)
	return row, standbyError(err)
}

// onPrimary materializes the query, so that the limit does not change its plan.
func onPrimary(query string) string {
	return `WITH answer AS MATERIALIZED (` + query + `) SELECT * FROM answer` + failOnStandby
}
