package tables

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
)

// References asks a bucket's tables what is in use. It is safe for use by many goroutines.
type References struct {
	// Keys and Folders are queries that return those of $1 that a row uses as a key
	// or as a prefix. Either is empty if no table names any.
	Keys, Folders string
	// Grace is the longest of any table.
	Grace time.Duration

	db      *sqlx.DB
	tables  []Table
	checked atomic.Bool
}

// NewReferences returns nil for no tables.
func NewReferences(db *sqlx.DB, tables []Table, longestGrace time.Duration) *References {
	if len(tables) == 0 {
		return nil
	}
	r := &References{db: db, tables: tables, Grace: longestGrace}
	var keys, folders []string
	for _, t := range tables {
		for _, e := range t.keys() {
			keys = append(keys, t.lookUp(t.relation(), e, "$1::text[]"))
		}
		for _, e := range t.prefixes() {
			folders = append(folders, t.lookUp(t.relation(), e, "$1::text[]"))
		}
	}
	// One statement has one snapshot, so a key that moves between tables is seen in one of them.
	r.Keys = strings.Join(keys, "\nUNION ")
	r.Folders = strings.Join(folders, "\nUNION ")
	return r
}

// Apart yields each table's name, with references that ask that table alone.
func (r *References) Apart(yield func(string, *References) bool) {
	for _, t := range r.tables {
		if !yield(t.Name, NewReferences(r.db, []Table{t}, r.Grace)) {
			return
		}
	}
}

// Check fails unless every expression is valid. One that is not immutable, or a prefix
// that is no folder, would answer the queries without an error, but not truthfully.
func (r *References) Check(ctx context.Context) error {
	if r.checked.Load() {
		return nil
	}
	for _, t := range r.tables {
		d, err := describe(ctx, r.db, t)
		if err != nil {
			return err
		}
		if err := d.checkFolders(ctx, r.db); err != nil {
			return err
		}
	}
	r.checked.Store(true)
	return nil
}

// lookUp is the query for those of some names that an expression yields. The comparison
// in the column's own collation is the one that an index serves.
func (t Table) lookUp(relation string, e expression, names string) string {
	return fmt.Sprintf("SELECT DISTINCT %[1]s FROM %[2]s WHERE %[3]s = ANY(%[4]s) AND %[1]s = ANY(%[4]s) AND %[5]s",
		e.exact(), relation, e.text(), names, t.indexed(e))
}

// longestIndexed is more than any key, and less than an index entry can hold.
const longestIndexed = 2048

// indexed chooses the rows that use a name. It leaves out what is too long to be
// a key, since an index that refused it would fail the application's statement.
func (t Table) indexed(e expression) string {
	return fmt.Sprintf("%s AND octet_length(%s) <= %d", t.where().enclosed(), e.text(), longestIndexed)
}
