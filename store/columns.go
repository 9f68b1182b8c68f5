package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// columns send a batch of rows as one array for each column. The statements that
// run for every file use them, since Postgres would parse rows in JSON three times.
type columns[T any] []column[T]

type column[T any] struct {
	name string
	sent sqlType
	// cast follows the value, if it is stored as another type than it is sent as.
	cast string
	add  func(*array, T)
}

// names is the list of the columns, for an INSERT.
func (cs columns[T]) names() string {
	names := make([]string, len(cs))
	for i, c := range cs {
		names[i] = c.name
	}
	return strings.Join(names, ", ")
}

// rows returns the SQL of a table n that has the batch's rows.
func (cs columns[T]) rows() string {
	values := make([]string, len(cs))
	for i, c := range cs {
		// The subquery hides the batch's size, for which Postgres might scan a whole table.
		values[i] = fmt.Sprintf("unnest((SELECT $%d::%s[]))%s AS %s", i+1, c.sent.name, c.cast, c.name)
	}
	// In a select list the arrays are read in step. In FROM each would first be copied to a table.
	return "(SELECT " + strings.Join(values, ", ") + ") n"
}

// insertInto returns the SQL that adds the batch's rows to a table, in order.
func (cs columns[T]) insertInto(table string) string {
	return "INSERT INTO " + table + " (" + cs.names() + ") SELECT * FROM " + cs.rows()
}

// args returns the parameters of a statement that reads rows().
func (cs columns[T]) args(batch []T) ([]any, error) {
	args := make([]any, len(cs))
	for i, c := range cs {
		var a array
		a.begin(c.sent, len(batch))
		for n, row := range batch {
			c.add(&a, row)
			if n == 0 {
				// Rows are mostly alike, so the first tells how much room to make, within reason.
				a.bytes = slices.Grow(a.bytes, min(len(batch)*(len(a.bytes)-16), passBytes))
			}
		}
		if a.err != nil {
			return nil, fmt.Errorf("write the column %s: %w", c.name, a.err)
		}
		args[i] = a.bytes
	}
	return args, nil
}

func textColumn[T any](name string, value func(T) string) column[T] {
	return column[T]{name: name, sent: sqlText, add: func(a *array, row T) { a.text(value(row)) }}
}

// optionalColumn stores the empty text as NULL.
func optionalColumn[T any](name string, value func(T) string) column[T] {
	return column[T]{name: name, sent: sqlText, add: func(a *array, row T) {
		if text := value(row); text != "" {
			a.text(text)
		} else {
			a.null()
		}
	}}
}

func numberColumn[T any](name string, value func(T) int64) column[T] {
	return column[T]{name: name, sent: sqlBigint, add: func(a *array, row T) { a.number(value(row)) }}
}

// amountColumn stores zero as NULL, which takes no room.
func amountColumn[T any](name string, value func(T) int64) column[T] {
	return column[T]{name: name, sent: sqlBigint, add: func(a *array, row T) {
		if amount := value(row); amount != 0 {
			a.number(amount)
		} else {
			a.null()
		}
	}}
}

func flagColumn[T any](name string, value func(T) bool) column[T] {
	return column[T]{name: name, sent: sqlBoolean, add: func(a *array, row T) { a.flag(value(row)) }}
}

// timeColumn stores the zero time as NULL.
func timeColumn[T any](name string, value func(T) time.Time) column[T] {
	return column[T]{name: name, sent: sqlTime, add: func(a *array, row T) { a.time(value(row)) }}
}

// namesColumn stores the empty list as NULL. An array cannot hold arrays, so each list goes as text.
func namesColumn[T any](name string, value func(T) []int64) column[T] {
	return column[T]{name: name, sent: sqlText, cast: "::bigint[]", add: func(a *array, row T) {
		names := value(row)
		if len(names) == 0 {
			a.null()
			return
		}
		a.element(func() {
			separator := byte('{')
			for _, name := range names {
				a.bytes = strconv.AppendInt(append(a.bytes, separator), name, 10)
				separator = ','
			}
			a.bytes = append(a.bytes, '}')
		})
	}}
}

// jsonColumn stores nil as NULL. sent is sqlJSON or sqlJSONB.
func jsonColumn[T, V any](name string, sent sqlType, value func(T) *V) column[T] {
	const jsonbVersion = 1
	return column[T]{name: name, sent: sent, add: func(a *array, row T) {
		document := value(row)
		if document == nil {
			a.null()
			return
		}
		a.element(func() {
			if sent == sqlJSONB {
				a.bytes = append(a.bytes, jsonbVersion)
			}
			if err := json.MarshalWrite(a, document, storedJSON); err != nil {
				a.err = err
			}
		})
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
