package cli

import (
	"bufio"
	"errors"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer/internal/export"
)

// format is how rows are printed.
type format int

const (
	asTable format = iota
	asJSON
	asCSV
)

func csvFlag(cmd *cobra.Command, wanted *bool) {
	cmd.Flags().BoolVar(wanted, "csv", false, "print CSV; a cell that could be a formula gets a leading apostrophe")
}

func (a *app) format(wantsCSV bool) (format, error) {
	switch {
	case wantsCSV && a.json:
		return 0, misuse(errors.New("give --csv or --json, not both"))
	case wantsCSV:
		return asCSV, nil
	case a.json:
		return asJSON, nil
	}
	return asTable, nil
}

// table says how rows of one type are printed: headings and cells for a reader, fields and record for CSV.
type table[T any] struct {
	headings, fields []string
	cells, record    func(T) []string
}

// tableWriter prints rows as they come. Columns line up within each call of write.
type tableWriter[T any] struct {
	table[T]
	out    *bufio.Writer
	format format
	begun  bool
}

func (t table[T]) writer(w io.Writer, f format) *tableWriter[T] {
	return &tableWriter[T]{table: t, out: bufio.NewWriter(w), format: f}
}

func (w *tableWriter[T]) write(rows []T) error {
	write := w.writeColumns
	switch w.format {
	case asJSON:
		write = w.writeLines
	case asCSV:
		write = w.writeCSV
	case asTable:
	}
	if err := write(rows); err != nil {
		return err
	}
	w.begun = true
	return w.out.Flush()
}

func (w *tableWriter[T]) writeColumns(rows []T) error {
	columns := tabwriter.NewWriter(w.out, 0, 0, 2, ' ', 0)
	if !w.begun && len(rows) > 0 {
		row(columns, w.headings...)
	}
	for _, r := range rows {
		row(columns, w.cells(r)...)
	}
	return columns.Flush()
}

func (w *tableWriter[T]) writeLines(rows []T) error {
	for _, r := range rows {
		if err := writeJSON(w.out, r); err != nil {
			return err
		}
	}
	return nil
}

func (w *tableWriter[T]) writeCSV(rows []T) error {
	return export.Columns[T]{Names: w.fields, Record: w.record}.Write(w.out, rows, !w.begun)
}
