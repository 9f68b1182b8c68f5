// Package tables turns a bucket's setting tables into two things that Reaper already
// has: queries for references, and triggers that enqueue object.superseded. It holds
// the SQL for the application's database. Of the project it imports only events.
package tables

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/reaper/reaper/events"
)

// Table says which keys the rows of one table use. All but Name and Grace are SQL over one row.
type Table struct {
	Name        string   `key:"name"`
	Key         string   `key:"key"`
	Where       string   `key:"where"`
	Derivatives []string `key:"derivatives"`
	Prefixes    []string `key:"prefixes"`
	// Grace is nil for retention.grace.
	Grace  *time.Duration `key:"grace"`
	Tenant string         `key:"tenant"`
}

// Bucket is a bucket and its tables.
type Bucket struct {
	events.Bucket
	Tables []Table
}

// SettingError is a mistake in one setting of a table.
type SettingError struct {
	Table, Setting string
	Err            error
}

func (e SettingError) Error() string {
	return fmt.Sprintf("table %s, setting %s: %s", e.Table, e.Setting, e.Err)
}

func (e SettingError) Unwrap() error { return e.Err }

// tableName is a name with an optional schema. A part that has a dot or a quote is written as in SQL.
var tableName = regexp.MustCompile(`^(?:("(?:[^"\x00]|"")+"|[^."\x00]+)\.)?("(?:[^"\x00]|"")+"|[^."\x00]+)$`)

// ValidName reports whether text can be a table's name.
func ValidName(text string) bool { return tableName.MatchString(text) }

// relation is the table's name in SQL. It is always quoted, so that case counts.
func (t Table) relation() string {
	parts := tableName.FindStringSubmatch(t.Name)
	if parts == nil {
		return pq.QuoteIdentifier(t.Name)
	}
	if parts[1] == "" {
		return quoted(parts[2])
	}
	return quoted(parts[1]) + "." + quoted(parts[2])
}

func quoted(part string) string {
	if strings.HasPrefix(part, `"`) {
		return part
	}
	return pq.QuoteIdentifier(part)
}

// expression is the SQL of one setting.
type expression struct{ setting, sql string }

// enclosed puts the SQL in brackets, which a comment at its end must not swallow.
func (e expression) enclosed() string {
	sql := strings.TrimSpace(e.sql)
	if strings.Contains(sql, "--") {
		sql += "\n"
	}
	return "(" + sql + ")"
}

func (e expression) text() string { return e.enclosed() + "::text" }

// exact is the text, to be compared byte for byte as storage does. A column's own collation may ignore case.
func (e expression) exact() string { return e.text() + bytewise }

const bytewise = ` COLLATE "C"`

func (t Table) where() expression {
	if strings.TrimSpace(t.Where) == "" {
		return expression{"where", "true"}
	}
	return expression{"where", t.Where}
}

// keys returns the key and the derivatives.
func (t Table) keys() []expression {
	var keys []expression
	if t.Key != "" {
		keys = append(keys, expression{"key", t.Key})
	}
	return append(keys, numbered("derivatives", t.Derivatives)...)
}

func (t Table) prefixes() []expression { return numbered("prefixes", t.Prefixes) }

// names returns every expression that names something in the bucket.
func (t Table) names() []expression { return append(t.keys(), t.prefixes()...) }

func numbered(setting string, list []string) []expression {
	all := make([]expression, len(list))
	for i, sql := range list {
		all[i] = expression{fmt.Sprintf("%s[%d]", setting, i), sql}
	}
	return all
}
