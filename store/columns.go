package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/lib/pq"
)

// columns send a batch of rows as one array of texts for each column. The statements that
// run for every file use them, since Postgres would parse rows in JSON three times.
type columns[T any] []column[T]

type column[T any] struct {
	name string
	// cast is the SQL that turns the text, %s, into the column's value.
	cast string
	text func(T) (string, error)
}

// rows returns the SQL of a table n that has the batch's rows.
func (cs columns[T]) rows() string {
	var values, arrays, names []string
	for i, c := range cs {
		values = append(values, fmt.Sprintf(c.cast, c.name)+" AS "+c.name)
		// The subquery hides the batch's size, for which Postgres might scan a whole table.
		arrays = append(arrays, fmt.Sprintf("(SELECT $%d::text[])", i+1))
		names = append(names, c.name)
	}
	// OFFSET 0 has each value cast only once.
	return fmt.Sprintf("(SELECT %s FROM unnest(%s) AS texts (%s) OFFSET 0) n",
		strings.Join(values, ", "), strings.Join(arrays, ", "), strings.Join(names, ", "))
}

// args returns the parameters of a statement that reads rows().
func (cs columns[T]) args(batch []T) ([]any, error) {
	args := make([]any, len(cs))
	for i, c := range cs {
		texts := make(pq.StringArray, len(batch))
		for n, row := range batch {
			text, err := c.text(row)
			if err != nil {
				return nil, fmt.Errorf("write the column %s: %w", c.name, err)
			}
			texts[n] = text
		}
		args[i] = texts
	}
	return args, nil
}

func castColumn[T any](name, cast string, text func(T) string) column[T] {
	return column[T]{name, cast, func(row T) (string, error) { return text(row), nil }}
}

func textColumn[T any](name string, value func(T) string) column[T] {
	return castColumn(name, "%s", value)
}

// optionalColumn stores the empty text as NULL.
func optionalColumn[T any](name string, value func(T) string) column[T] {
	return castColumn(name, "nullif(%s, '')", value)
}

func numberColumn[T any](name string, value func(T) int64) column[T] {
	return castColumn(name, "%s::bigint", func(row T) string { return strconv.FormatInt(value(row), 10) })
}

func flagColumn[T any](name string, value func(T) bool) column[T] {
	return castColumn(name, "%s::boolean", func(row T) string { return strconv.FormatBool(value(row)) })
}

// timeColumn stores the zero time as NULL.
func timeColumn[T any](name string, value func(T) time.Time) column[T] {
	return castColumn(name, "nullif(%s, '')::timestamptz", func(row T) string {
		if value(row).IsZero() {
			return ""
		}
		return value(row).UTC().Format(time.RFC3339Nano)
	})
}

// namesColumn stores the empty list as NULL.
func namesColumn[T any](name string, value func(T) pq.Int64Array) column[T] {
	return column[T]{name, "nullif(%s, '')::bigint[]", func(row T) (string, error) {
		if len(value(row)) == 0 {
			return "", nil
		}
		literal, err := value(row).Value()
		return fmt.Sprint(literal), err
	}}
}

// jsonColumn stores nil as NULL. sqlType is json or jsonb.
func jsonColumn[T, V any](name, sqlType string, value func(T) *V) column[T] {
	return column[T]{name, "nullif(%s, '')::" + sqlType, func(row T) (string, error) {
		document := value(row)
		if document == nil {
			return "", nil
		}
		text, err := json.Marshal(document, storedJSON)
		return string(text), err
	}}
}

// onlyIf returns value, or nil if the condition does not hold.
func onlyIf[V any](condition bool, value *V) *V {
	if condition {
		return value
	}
	return nil
}

// write runs a statement that reads rows(), unless the batch is empty.
func (cs columns[T]) write(ctx context.Context, r Reader, query string, batch []T) error {
	if len(batch) == 0 {
		return nil
	}
	args, err := cs.args(batch)
	if err != nil {
		return err
	}
	_, err = r.exec(ctx, query, args...)
	return err
}

// overColumns is write for a statement that returns rows.
func overColumns[R, T any](ctx context.Context, r Reader, query string, cs columns[T], batch []T) ([]R, error) {
	if len(batch) == 0 {
		return nil, nil
	}
	args, err := cs.args(batch)
	if err != nil {
		return nil, err
	}
	return all[R](ctx, r, query, args...)
}
