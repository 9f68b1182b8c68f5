package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"
	"time"
	"unicode/utf16"

	"github.com/dustin/go-humanize"

	"github.com/reaper/reaper/consumer/internal/legible"
)

// report prints a command's result: as JSON with --json, else through text,
// where tabs line up columns and users' text must pass through escape.
func report[T any](a *app, result T, text func(w io.Writer)) error {
	if a.json {
		return writeJSON(a.stdout, result)
	}
	columns := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	text(columns)
	return columns.Flush()
}

// writeJSON also escapes the characters that JSON allows bare but a terminal would obey.
func writeJSON[T any](w io.Writer, result T) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(result); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r == '\n' || strconv.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}

// escape spells out whatever could move a terminal's cursor, reorder text or forge a line.
func escape(s string) string { return legible.SpellOut(s, strconv.IsPrint) }

// row writes one line of a table. An empty cell shows as "-".
func row(w io.Writer, cells ...string) {
	for i, cell := range cells {
		fmt.Fprint(w, escape(cmp.Or(cell, "-")))
		if i < len(cells)-1 {
			fmt.Fprint(w, "\t")
		}
	}
	fmt.Fprintln(w)
}

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }
