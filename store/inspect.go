package store

import (
	"context"
	"database/sql"

	"github.com/lib/pq"
)

// Server is how Postgres is set up, and what the connected role may do.
type Server struct {
	Version string `db:"version"`
	Major   int    `db:"major"`
	Standby bool   `db:"standby"`
	// ReadOnly is also true where only the role or the database defaults to it.
	ReadOnly bool `db:"read_only"`
	Fsync    bool `db:"fsync"`
	// Role and Database are quoted as SQL needs them.
	Role     string `db:"role"`
	Database string `db:"database"`
	// MayMigrate says that the role can create the schema, or owns what is in it.
	MayMigrate bool `db:"may_migrate"`
	// MayWrite says that the role can change the rows of items and cleanups, if they exist.
	MayWrite bool `db:"may_write"`
	// MayTemp says that the role can create temporary tables. Reaper needs none.
	MayTemp bool `db:"may_temp"`
}

// Server reads only the catalogs, so it needs no schema and no right.
func (r Reader) Server(ctx context.Context) (Server, error) {
	return one[Server](ctx, r, `
		WITH home AS (SELECT oid FROM pg_namespace WHERE nspname = 'reaper'),
		tables AS (SELECT oid, relname, relowner FROM pg_class WHERE relnamespace = (SELECT oid FROM home) AND relkind = 'r')
		SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
			current_setting('server_version_num')::int / 10000 AS major,
			pg_is_in_recovery() AS standby,
			current_setting('transaction_read_only')::bool AS read_only,
			current_setting('fsync')::bool AS fsync,
			quote_ident(current_user) AS role, quote_ident(current_database()) AS database,
			coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM home), has_database_privilege(current_database(), 'CREATE'))
				AND NOT EXISTS (SELECT FROM tables WHERE NOT pg_has_role(relowner, 'USAGE')) AS may_migrate,
			NOT EXISTS (SELECT FROM tables, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p
				WHERE relname IN ('items', 'cleanups') AND NOT has_table_privilege(tables.oid, p)) AS may_write,
			has_database_privilege(current_database(), 'TEMP') AS may_temp`)
}

// Standby reports whether the application's database is a replica, which may lag.
func (a *Application) Standby(ctx context.Context) (bool, error) {
	return one[bool](ctx, Reader{a.pool}, `SELECT pg_is_in_recovery()`)
}

// ColumnTypes runs a references query read-only and names the types that it
// returns, such as TEXT. The name of an extension's type is empty.
func (a *Application) ColumnTypes(ctx context.Context, query string, keys []string) ([]string, error) {
	tx, err := a.pool.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	rows, err := tx.QueryContext(ctx, query, pq.StringArray(keys))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	types := make([]string, len(columns))
	for i, c := range columns {
		types[i] = c.DatabaseTypeName()
	}
	return types, rows.Err()
}
