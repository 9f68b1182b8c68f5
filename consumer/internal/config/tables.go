package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/reaper/reaper/internal/tables"
)

// validateTables checks what needs no database. Postgres judges the expressions.
func (l *loader) validateTables(at string, all []tables.Table) {
	const example = "must be SQL over one row, such as a column's name"
	for i, t := range all {
		at := fmt.Sprintf("%s[%d]", at, i)
		l.check(at+".name", tables.ValidName(t.Name), "must be a table's name, such as documents or billing.invoices")
		hasOthers := len(t.Derivatives)+len(t.Prefixes) > 0
		l.check(at+".key", !isBlank(t.Key) || t.Key == "" && hasOthers, example)
		for j, sql := range t.Derivatives {
			l.check(fmt.Sprintf("%s.derivatives[%d]", at, j), !isBlank(sql), example)
		}
		for j, sql := range t.Prefixes {
			l.check(fmt.Sprintf("%s.prefixes[%d]", at, j), !isBlank(sql), example)
		}
	}
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// Watched returns the buckets that have tables.
func (c Config) Watched() []tables.Bucket {
	var watched []tables.Bucket
	for i, rules := range c.Layout() {
		if own := c.Buckets[i].Tables; len(own) > 0 {
			watched = append(watched, tables.Bucket{Bucket: rules, Tables: own})
		}
	}
	return watched
}

// UnusedGrace is the grace of a bucket's object whose row is not known: the longest
// of any of its tables, or retention.grace if it has none.
func (c Config) UnusedGrace(b Bucket) time.Duration {
	if len(b.Tables) == 0 {
		return c.Retention.Grace
	}
	longest := c.Retention.MinGrace
	for _, t := range b.Tables {
		if t.Grace == nil {
			longest = max(longest, c.Retention.Grace)
		} else {
			longest = max(longest, *t.Grace)
		}
	}
	return longest
}
