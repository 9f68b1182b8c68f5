package tables

import (
	"context"
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"
)

// Kind says what a change makes or drops.
type Kind string

// The kinds. An obsolete function or index is one that watch made, and no setting calls for.
const (
	Triggers         Kind = "triggers"
	Index            Kind = "index"
	ObsoleteTriggers Kind = "obsolete_triggers"
	ObsoleteIndex    Kind = "obsolete_index"
)

// Change is one thing that the application's database should have, or should not.
type Change struct {
	Kind   Kind   `json:"kind"`
	Bucket string `json:"bucket,omitempty"`
	Table  string `json:"table"`
	// Setting is the one that an index serves.
	Setting string `json:"setting,omitempty"`
	// Done says that the database already is as it should be.
	Done       bool        `json:"done"`
	Statements []Statement `json:"statements"`

	// names are those of what it makes.
	names []string
}

// Statement is SQL that can be repeated.
type Statement struct {
	SQL string `json:"sql"`
	// Alone says that it cannot run in a transaction. It blocks no reads or writes.
	Alone bool `json:"alone,omitempty"`
}

func (c *Change) add(format string, args ...any) {
	c.Statements = append(c.Statements, Statement{SQL: fmt.Sprintf(format, args...)})
}

func (c *Change) addAlone(format string, args ...any) {
	c.Statements = append(c.Statements, Statement{SQL: fmt.Sprintf(format, args...), Alone: true})
}

// Plan is the changes that make a database fit the settings, in the order in which to make them.
type Plan struct {
	Changes []Change `json:"changes"`
	// HasEnqueue says that the database has reaper.enqueue and what the triggers need beside it,
	// and MayEnqueue that this role can call it.
	HasEnqueue bool `json:"-" db:"has"`
	MayEnqueue bool `json:"-" db:"may"`
}

// Examine compares the database with the buckets' tables. With no buckets, the plan
// drops all that watch has made. A mistake in a setting gives a SettingError.
func Examine(ctx context.Context, db *sqlx.DB, buckets []Bucket) (Plan, error) {
	plan := Plan{Changes: []Change{}}
	err := db.GetContext(ctx, &plan, `SELECT EXISTS (`+selectEnqueue+`
		AND EXISTS (SELECT FROM pg_proc WHERE pronamespace = n.oid AND proname = 'superseded_events')) AS has,
		EXISTS (`+selectEnqueue+`
		AND has_function_privilege(f.oid, 'EXECUTE') AND has_schema_privilege(n.oid, 'USAGE')) AS may`)
	if err != nil {
		return plan, err
	}
	for _, b := range buckets {
		for _, t := range b.Tables {
			if err := plan.addTable(ctx, db, b, t); err != nil {
				return plan, fmt.Errorf("bucket %s: %w", b.Name, err)
			}
		}
	}
	// What is obsolete goes last, so that no row passes unwatched.
	obsolete, err := plan.obsolete(ctx, db)
	plan.Changes = append(plan.Changes, obsolete...)
	return plan, err
}

func (p *Plan) addTable(ctx context.Context, db *sqlx.DB, b Bucket, t Table) error {
	d, err := describe(ctx, db, t)
	if err != nil {
		return err
	}
	if err := d.checkPrefixes(ctx, db, b.Bucket); err != nil {
		return err
	}
	tree, err := d.tree(ctx, db)
	if err != nil {
		return err
	}
	triggers, err := d.triggers(ctx, db, b.Bucket, tree)
	if err != nil {
		return err
	}
	p.add(triggers)
	for _, e := range t.names() {
		index, needed, err := d.index(ctx, db, e, tree)
		if err != nil {
			return err
		}
		if needed {
			index.Bucket = b.Name
			p.add(index)
		}
	}
	return nil
}

// add skips a change that another entry has called for, as when one column names keys in two buckets.
func (p *Plan) add(c Change) {
	if !p.makes(c.names[0]) {
		p.Changes = append(p.Changes, c)
	}
}

func (p *Plan) makes(name string) bool {
	return slices.ContainsFunc(p.Changes, func(c Change) bool { return slices.Contains(c.names, name) })
}

func (p *Plan) obsolete(ctx context.Context, db *sqlx.DB) ([]Change, error) {
	var made []struct {
		Kind              Kind
		Name, Table, Drop string
	}
	// An index of a partition goes with its parent's.
	err := db.SelectContext(ctx, &made, `
		SELECT $2::text AS kind, p.proname AS name,
			coalesce((SELECT min(tgrelid)::regclass::text FROM pg_trigger WHERE tgfoid = p.oid), '') AS "table",
			format('DROP FUNCTION IF EXISTS %I.%I() CASCADE', n.nspname, p.proname) AS "drop"
		FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace WHERE p.proname ~ $1
		UNION ALL
		SELECT $3::text, c.relname, i.indrelid::regclass::text, format('DROP INDEX IF EXISTS %I.%I', n.nspname, c.relname)
		FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relname ~ $1 AND NOT c.relispartition
		ORDER BY 1 DESC, 2`, "^"+namePrefix+"[0-9a-f]{16}$", ObsoleteTriggers, ObsoleteIndex)
	var changes []Change
	for _, m := range made {
		if !p.makes(m.Name) {
			changes = append(changes, Change{Kind: m.Kind, Table: m.Table, Statements: []Statement{{SQL: m.Drop}}})
		}
	}
	return changes, err
}
