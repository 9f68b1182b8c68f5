package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// String says what the change is about.
func (c Change) String() string {
	switch c.Kind {
	case Triggers:
		return fmt.Sprintf("the triggers on %s for bucket %s", c.Table, c.Bucket)
	case Index:
		return fmt.Sprintf("the index on %s for %s", c.Table, c.Setting)
	case ObsoleteTriggers:
		return "the earlier triggers on " + c.Table
	default:
		return "an earlier index on " + c.Table
	}
}

// Obsolete reports whether the change drops something.
func (c Change) Obsolete() bool { return c.Kind == ObsoleteTriggers || c.Kind == ObsoleteIndex }

// Apply makes the change. A statement that needs a lock waits no longer than
// patience for it, because the application's statements queue behind it meanwhile.
func (c Change) Apply(ctx context.Context, db *sqlx.DB, patience time.Duration) error {
	// The statements of one call are one transaction.
	batches := []string{}
	together := false
	for _, s := range c.Statements {
		switch {
		case s.Alone:
			batches = append(batches, s.SQL)
		case together:
			batches[len(batches)-1] += ";\n" + s.SQL
		default:
			batches = append(batches,
				fmt.Sprintf("SET LOCAL lock_timeout = %d;\n%s", max(1, patience.Milliseconds()), s.SQL))
		}
		together = !s.Alone
	}
	for _, batch := range batches {
		_, err := db.ExecContext(ctx, batch)
		if refusal, ok := errors.AsType[*pq.Error](err); ok && refusal.Code.Name() == "lock_not_available" {
			return fmt.Errorf("%s: another transaction held the table for over %s; try again, or raise --lock-timeout",
				c, patience)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c, err)
		}
	}
	return nil
}

// Script is the whole plan as SQL for a migration, including what this database already has.
func (p Plan) Script(patience time.Duration) string {
	var script strings.Builder
	script.WriteString("-- Written by \"reaper watch\". It can be repeated. Run it outside a transaction,\n" +
		"-- as the tables' owner, who needs USAGE on the schema reaper and EXECUTE on reaper.enqueue.\n")
	timeout := time.Duration(0)
	for _, c := range p.Changes {
		fmt.Fprintf(&script, "\n-- %s\n", strings.Join(strings.Fields(c.String()), " "))
		statements := c.Statements
		if c.Kind == Triggers {
			// They are dropped and made again, and no row may pass in between.
			statements = slices.Concat([]Statement{{SQL: "BEGIN"}}, statements, []Statement{{SQL: "COMMIT"}})
		}
		for _, s := range statements {
			// A concurrent build blocks nobody, and has to wait for every older transaction.
			wanted := patience
			if s.Alone {
				wanted = 0
			}
			if wanted != timeout {
				timeout = wanted
				fmt.Fprintf(&script, "SET lock_timeout = '%dms';\n", timeout.Milliseconds())
			}
			script.WriteString(s.SQL + ";\n")
		}
	}
	return script.String() + "\nRESET lock_timeout;\n"
}
