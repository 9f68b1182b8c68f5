package discover

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// Limits on reading the database.
const (
	// SearchedRows is the most rows of one table that a query reads.
	SearchedRows   = 1_000_000
	sampledRows    = 1000
	longestValue   = 2048
	statementLimit = 5 * time.Second
	lockLimit      = time.Second
)

// column is a column that may hold keys or name their folders, and what was read of it.
type column struct {
	// Table is written as in the setting. Relation, SQL and ID are quoted for a query.
	Table    string `db:"-"`
	Schema   string `db:"schema"`
	Bare     string `db:"bare"`
	Visible  bool   `db:"visible"`
	Relation string `db:"relation"`
	Name     string `db:"name"`
	SQL      string `db:"sql"`
	// ID is the table's primary key, if that is one column.
	ID      string  `db:"id"`
	Kind    string  `db:"kind"`
	Default string  `db:"default"`
	Rows    float64 `db:"rows"`

	values []value
	// hasMore says that the table has values beyond the sample.
	hasMore bool
}

// The kinds of column. An integer is read only as a primary key. A container is an array or JSON.
const (
	kindText      = "text"
	kindCastable  = "castable"
	kindUUID      = "uuid"
	kindInteger   = "integer"
	kindContainer = "container"
)

// value is one row's text in a column, and the row's primary key.
type value struct {
	Text string `db:"text"`
	ID   string `db:"id"`
}

func (c *column) String() string { return c.Table + "." + c.Name }

// text is the column as SQL of the type text.
func (c *column) text() string {
	if c.Kind == kindText {
		return c.SQL
	}
	return c.SQL + "::text"
}

// rows is a FROM item for as many rows as may be searched.
func (c *column) rows() string {
	return fmt.Sprintf("(SELECT * FROM %s LIMIT %d) AS searched", c.Relation, SearchedRows)
}

func (c *column) selectValues(from, condition string) string {
	id := "''"
	if c.ID != "" {
		id = c.ID + "::text"
	}
	return fmt.Sprintf("SELECT left(%s, %d) AS text, %s AS id FROM %s WHERE %s LIMIT %d",
		c.text(), longestValue, id, from, condition, sampledRows)
}

const selectColumns = `SELECT * FROM (
	SELECT n.nspname AS schema, c.relname AS bare, n.nspname = 'public' AND pg_table_is_visible(c.oid) AS visible,
		format('%I.%I', n.nspname, c.relname) AS relation, a.attname AS name, quote_ident(a.attname) AS sql,
		coalesce(quote_ident(id.attname), '') AS id, coalesce(pg_get_expr(d.adbin, d.adrelid), '') AS "default",
		greatest(c.reltuples, (SELECT sum(greatest(reltuples, 0)) FROM pg_partition_tree(c.oid)
			JOIN pg_class ON oid = relid WHERE isleaf)) AS rows,
		CASE WHEN t.typname IN ('text', 'varchar') THEN 'text'
			WHEN t.typcategory = 'S' THEN 'castable'
			WHEN t.typname = 'uuid' THEN 'uuid'
			WHEN t.typname IN ('int2', 'int4', 'int8') AND a.attnum = id.attnum THEN 'integer'
			WHEN t.typname IN ('json', 'jsonb', 'hstore', '_text', '_varchar', '_citext', '_uuid', '_json', '_jsonb')
				THEN 'container'
		END AS kind
	FROM pg_class c
	JOIN pg_namespace n ON n.oid = c.relnamespace
	JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
	JOIN pg_type t ON t.oid = a.atttypid
	LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (c.oid, a.attnum)
	LEFT JOIN pg_constraint p ON p.conrelid = c.oid AND p.contype = 'p'
	LEFT JOIN pg_attribute id ON id.attrelid = c.oid AND id.attnum = ANY (p.conkey)
		AND (cardinality(p.conkey) = 1 OR id.attname = 'id')
	WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition
		AND n.nspname NOT IN ('reaper', 'information_schema') AND n.nspname !~ '^pg_'
) AS found WHERE kind IS NOT NULL ORDER BY schema, bare, name`

// database reads within a budget of time, and remembers what it could not read.
type database struct {
	pool     *sqlx.DB
	timeLeft time.Duration
	skipped  []string
	// failed holds the tables that refused a query, and late counts the queries for which no time was left.
	failed []string
	late   int
}

// query makes row security an error, since hidden rows would pass for absent ones.
func query[T any](ctx context.Context, pool *sqlx.DB, limit time.Duration, text string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit+statementLimit)
	defer cancel()
	tx, err := pool.BeginTxx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	_, err = tx.ExecContext(ctx, fmt.Sprintf(
		"SET LOCAL statement_timeout = %d; SET LOCAL lock_timeout = %d; SET LOCAL row_security = off; "+
			"SET LOCAL jit = off",
		max(1, limit.Milliseconds()), lockLimit.Milliseconds()))
	if err != nil {
		return nil, err
	}
	var rows []T
	err = tx.SelectContext(ctx, &rows, text, args...)
	return rows, err
}

// read returns nothing if the query fails, and notes why.
func read[T any](ctx context.Context, db *database, c *column, text string, args ...any) []T {
	if slices.Contains(db.failed, c.Relation) || ctx.Err() != nil {
		return nil
	}
	if db.timeLeft <= 0 {
		db.late++
		return nil
	}
	start := time.Now()
	rows, err := query[T](ctx, db.pool, min(db.timeLeft, statementLimit), text, args...)
	db.timeLeft -= time.Since(start)
	if err == nil {
		return rows
	}
	what := "column " + c.String()
	// Each further column would wait for the same lock.
	if refusal := pq.As(err); refusal != nil && refusal.Code.Name() == "lock_not_available" {
		db.failed = append(db.failed, c.Relation)
		what = "table " + c.Table
	}
	if note := fmt.Sprintf("%s: %s", what, err); !slices.Contains(db.skipped, note) {
		db.skipped = append(db.skipped, note)
	}
	return nil
}

func (db *database) columns(ctx context.Context) ([]*column, error) {
	columns, err := query[*column](ctx, db.pool, 6*statementLimit, selectColumns)
	for _, c := range columns {
		c.Table = settingName(c.Bare)
		if !c.Visible {
			c.Table = settingName(c.Schema) + "." + c.Table
		}
	}
	return columns, err
}

func settingName(name string) string {
	if strings.ContainsAny(name, ".\"\r\n") {
		return pq.QuoteIdentifier(name)
	}
	return name
}

// sample reads a column's first values and, from a large table, some from pages all over it.
func (db *database) sample(ctx context.Context, c *column) {
	if c.Kind == kindInteger {
		return
	}
	filled := c.text() + " <> ''"
	c.values = read[value](ctx, db, c, c.selectValues(c.rows(), filled))
	c.hasMore = len(c.values) == sampledRows || c.Rows > SearchedRows
	if c.hasMore && c.Rows > 2*sampledRows {
		spread := fmt.Sprintf("%s TABLESAMPLE SYSTEM (%g)", c.Relation, 100*sampledRows/c.Rows)
		c.merge(read[value](ctx, db, c, c.selectValues(spread, filled)))
	}
}

// search adds the values that end in the file name of a sampled key.
func (db *database) search(ctx context.Context, c *column, samples []*sample) {
	if !c.hasMore || c.Kind == kindContainer {
		return
	}
	names := set{}
	for _, s := range samples {
		for key := range s.keys {
			names.add(lastSegment(key))
		}
	}
	condition := fmt.Sprintf(
		"reverse(split_part(reverse(split_part(%s, '?', 1)), '/', 1)) IN (SELECT unnest($1::text[]))",
		c.text())
	c.merge(read[value](ctx, db, c, c.selectValues(c.rows(), condition), pq.Array(names.sorted())))
}

// merge leaves out the values that are known, so that no row is counted twice.
func (c *column) merge(more []value) {
	known := set{}
	for _, v := range c.values {
		known.add(v.Text)
	}
	c.values = append(c.values, slices.DeleteFunc(more, func(v value) bool { return known[v.Text] })...)
}

// named returns those of the keys that an entry yields for some row.
func (db *database) named(ctx context.Context, e *entry, keys []string) []string {
	text := fmt.Sprintf("SELECT DISTINCT %s FROM %s WHERE %s AND %[1]s IN (SELECT unnest($1::text[]))",
		e.keySQL(e.column), e.column.rows(), e.whereSQL(e.column))
	return read[string](ctx, db, e.column, text, pq.Array(keys))
}

var (
	integerName = regexp.MustCompile(`^(0|[1-9]\d{0,17})$`)
	uuidName    = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// holds returns those of the names that are values of a column.
func (db *database) holds(ctx context.Context, c *column, names []string) []string {
	from, compared, arrayType := c.rows(), c.text(), "text"
	if c.SQL == c.ID {
		// The primary key's index bounds the work.
		from = c.Relation
	}
	names = slices.Clone(names)
	switch c.Kind {
	case kindInteger:
		compared, arrayType = c.SQL, "bigint"
		names = slices.DeleteFunc(names, func(name string) bool { return !integerName.MatchString(name) })
	case kindUUID:
		compared, arrayType = c.SQL, "uuid"
		names = slices.DeleteFunc(names, func(name string) bool { return !uuidName.MatchString(name) })
	}
	if len(names) == 0 {
		return nil
	}
	text := fmt.Sprintf("SELECT DISTINCT %s FROM %s WHERE %s IN (SELECT unnest($1::%s[]))",
		c.text(), from, compared, arrayType)
	return read[string](ctx, db, c, text, pq.Array(names))
}

func partlyRead(columns []*column) []string {
	tables := set{}
	for _, c := range columns {
		if c.Rows > SearchedRows {
			tables.add(c.Table)
		}
	}
	return tables.sorted()
}
