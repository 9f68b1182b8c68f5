package tables

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// index is the change that makes the index for one expression. It is not needed
// where one of the application's own serves.
func (d described) index(
	ctx context.Context, db *sqlx.DB, e expression, tree []relation,
) (c Change, needed bool, err error) {
	c = Change{Kind: Index, Table: d.Name, Setting: e.setting}
	definition := fmt.Sprintf("((%s)) WHERE %s", e.text(), d.indexed(e))
	exists := false
	c.Done = true
	// The partitions come first. Their parent's index then only adopts theirs, and passes to new partitions.
	for _, r := range slices.Backward(tree) {
		name := nameFor(r.qualified(), definition)
		c.names = append(c.names, name)
		var state struct{ Found, Valid bool }
		err := db.GetContext(ctx, &state, `SELECT count(*) > 0 AS found, coalesce(bool_and(indisvalid), false) AS valid
			FROM pg_index WHERE indexrelid = to_regclass($1)`, r.beside(name))
		if err != nil {
			return c, false, err
		}
		exists = exists || state.Found
		if d.needsOwn(r) && !state.Valid {
			c.Done = false
		}
		if state.Found && !state.Valid {
			// A build that was interrupted leaves an index that no query uses.
			c.add("DROP INDEX IF EXISTS %s", r.beside(name))
		}
		if r.Partitioned {
			c.add("CREATE INDEX IF NOT EXISTS %s ON %s %s", name, r.qualified(), definition)
		} else {
			c.addAlone("CREATE INDEX CONCURRENTLY IF NOT EXISTS %s ON %s %s", name, r.qualified(), definition)
		}
	}
	if exists {
		return c, true, nil
	}
	served, err := d.servedByOwnIndex(ctx, db, e)
	return c, !served, err
}

// servedByOwnIndex asks the planner whether the look-up can use an index that watch did not make.
func (d described) servedByOwnIndex(ctx context.Context, db *sqlx.DB, e expression) (bool, error) {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `SET LOCAL enable_seqscan = off`); err != nil {
		return false, err
	}
	var text []byte
	query := d.lookUp(d.qualified(), e, pq.QuoteLiteral("{"+probe+",other}")+"::text[]")
	if err := tx.GetContext(ctx, &text, "EXPLAIN (FORMAT JSON) "+query); err != nil {
		return false, blame(d.Table, e.setting, err)
	}
	var plans []struct{ Plan planNode }
	if err := json.Unmarshal(text, &plans); err != nil {
		return false, err
	}
	return plans[0].Plan.looksUp(), nil
}

// probe is a name to recognise the look-up by, in a plan.
const probe = "reaper-probe"

type planNode struct {
	Index     string     `json:"Index Name"`
	Condition string     `json:"Index Cond"`
	Plans     []planNode `json:"Plans"`
}

// looksUp reports whether every row that the plan reads is found by its name.
func (n planNode) looksUp() bool {
	if len(n.Plans) == 0 {
		return strings.Contains(n.Condition, probe) && !strings.HasPrefix(n.Index, namePrefix)
	}
	return !slices.ContainsFunc(n.Plans, func(below planNode) bool { return !below.looksUp() })
}
