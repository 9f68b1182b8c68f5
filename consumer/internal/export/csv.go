// Package export writes CSV for the commands and the console, so that both give the same file.
package export

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/reaper/reaper/consumer/internal/legible"
	"github.com/reaper/reaper/store"
)

// Cell keeps users' text from being run by a spreadsheet or obeyed by a terminal.
func Cell(text string) string {
	text = legible.SpellOut(text, strconv.IsPrint)
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@") == 0 {
		return "'" + text
	}
	return text
}

// Columns says how rows of one type are written.
type Columns[T any] struct {
	Names  []string
	Record func(T) []string
}

// Write appends rows to a file, after the names if they are its first.
func (c Columns[T]) Write(w io.Writer, rows []T, first bool) error {
	var records [][]string
	if first {
		records = append(records, c.Names)
	}
	for _, row := range rows {
		record := c.Record(row)
		for i := range record {
			record[i] = Cell(record[i])
		}
		records = append(records, record)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// Cleanups are the columns of a list.
var Cleanups = Columns[store.Listed]{
	Names: []string{"tenant_id", "kind", "name", "cleanup", "project_id", "bucket", "key", "bytes", "deadline",
		"reason", "detail"},
	Record: func(r store.Listed) []string {
		return []string{r.Tenant, string(r.Kind), r.Name, r.Part, r.ProjectID, r.Bucket, r.Key,
			strconv.FormatInt(r.Bytes, 10), r.Deadline.UTC().Format(time.RFC3339), r.Reason, r.Detail}
	},
}
