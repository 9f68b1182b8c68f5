package tables

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// described is a table whose settings are valid, and what the catalog says of it.
type described struct {
	Table
	relation
	// columns are those that the expressions read.
	columns []string
	// owner is the column that identifies a row, or empty without a primary key.
	owner string
}

// relation is a table or a partition.
type relation struct {
	OID         int64  `db:"oid"`
	Schema      string `db:"nspname"`
	Bare        string `db:"relname"`
	Partitioned bool   `db:"partitioned"`
}

const selectRelations = `SELECT c.oid::bigint, n.nspname, c.relname, c.relkind = 'p' AS partitioned
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p') AND `

func (r relation) qualified() string { return r.beside(r.Bare) }

// beside names something in the relation's schema.
func (r relation) beside(name string) string {
	return pq.QuoteIdentifier(r.Schema) + "." + pq.QuoteIdentifier(name)
}

// tree returns the table, and then its partitions or the tables that inherit from it, each after its parent.
func (r relation) tree(ctx context.Context, db *sqlx.DB) ([]relation, error) {
	var tree []relation
	err := db.SelectContext(ctx, &tree, `WITH RECURSIVE family (member, depth) AS (
			SELECT $1::oid, 0 UNION SELECT inhrelid, depth + 1 FROM pg_inherits JOIN family ON inhparent = member)
		`+selectRelations+`c.oid IN (SELECT member FROM family)
		ORDER BY (SELECT max(depth) FROM family WHERE member = c.oid), n.nspname, c.relname`, r.OID)
	return tree, err
}

// needsOwn reports whether a member of the tree needs a row trigger and indexes of
// its own. Only a partition gets its parent's.
func (r relation) needsOwn(member relation) bool { return member.OID == r.OID || !r.Partitioned }

// fixedPath is the search_path of the triggers, and so of the checks.
const fixedPath = "pg_catalog, pg_temp"

// describe checks a table's settings by building indexes on an empty temporary copy, as
// only that makes Postgres say whether an expression is immutable. It changes nothing.
func describe(ctx context.Context, db *sqlx.DB, t Table) (described, error) {
	d := described{Table: t}
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return d, err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `SET TRANSACTION READ WRITE; SET LOCAL statement_timeout = '10s'`); err != nil {
		return d, err
	}
	err = tx.GetContext(ctx, &d.relation, selectRelations+`c.oid = to_regclass($1)`, t.relation())
	if errors.Is(err, sql.ErrNoRows) {
		return d, SettingError{t.Name, "name", fmt.Errorf("the database has no table %s", t.relation())}
	}
	if err != nil {
		return d, fmt.Errorf("table %s: %w", t.Name, err)
	}
	// For a role called reaper, Postgres looks in that schema first.
	if d.Schema == "reaper" {
		return d, SettingError{t.Name, "name",
			fmt.Errorf("it means Reaper's own %s; name the schema of yours", d.qualified())}
	}
	trial := "pg_temp." + pq.QuoteIdentifier(d.Bare)
	makeTrial := fmt.Sprintf(`SET LOCAL search_path = %s; CREATE TEMPORARY TABLE %s (LIKE %s)`, fixedPath, trial,
		d.qualified())
	if _, err := tx.ExecContext(ctx, makeTrial); err != nil {
		return d, fmt.Errorf("table %s: checking it needs SELECT on it, and TEMPORARY on the database: %w", t.Name, err)
	}
	for _, check := range t.checks(trial) {
		if _, err := tx.ExecContext(ctx, check.sql); err != nil {
			return d, blame(t, check.setting, err)
		}
	}
	err = tx.SelectContext(ctx, &d.columns, `SELECT attname FROM pg_attribute a WHERE attrelid = $1::regclass AND attnum > 0
		AND EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND (refobjid, refobjsubid) = (attrelid, attnum))
		ORDER BY attnum`, trial)
	if err != nil {
		return d, err
	}
	// Of several columns, the others are most often a tenant before it, or a partition key beside "id".
	err = tx.GetContext(ctx, &d.owner, `SELECT coalesce((
		SELECT attname FROM pg_constraint c JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
		WHERE contype = 'p' AND conrelid = $1 ORDER BY attname = 'id' DESC, array_position(conkey, attnum) DESC LIMIT 1), '')`, d.OID)
	return d, err
}

// checks returns for each setting a statement that fails if it is wrong.
func (t Table) checks(trial string) []expression {
	checks := []expression{{"where", fmt.Sprintf("CREATE INDEX ON %s ((1)) WHERE %s", trial, t.where().enclosed())}}
	immutable := func(e expression) expression {
		return expression{e.setting, fmt.Sprintf("CREATE INDEX ON %s ((%s))", trial, e.text())}
	}
	for _, e := range t.names() {
		isText := expression{e.setting, fmt.Sprintf("SELECT %s = ''::text FROM %s", e.enclosed(), trial)}
		checks = append(checks, isText, immutable(e))
	}
	if t.Tenant != "" {
		checks = append(checks, immutable(expression{"tenant", t.Tenant}))
	}
	return checks
}

// blame tells a mistake in a setting from a failure of the database.
func blame(t Table, setting string, err error) error {
	refusal, ok := errors.AsType[*pq.Error](err)
	if !ok {
		return err
	}
	switch refusal.Code.Class() {
	case "42", "22", "0A", "3F":
	default:
		return err
	}
	message := refusal.Message
	if strings.HasPrefix(message, "operator does not exist") && strings.HasSuffix(message, "= text") &&
		setting != "where" {
		message += "; it must yield text, so cast it with ::text"
	}
	return SettingError{t.Name, setting, errors.New(message)}
}
