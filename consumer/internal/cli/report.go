package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

func (a *app) reportCommand() *cobra.Command {
	var tenant string
	var span period
	var within time.Duration
	var wantsCSV bool
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show by tenant how a period's deletions stand, and the bytes reclaimed",
		Long: `Count the deletions that were asked for in a period, by how they stand now, and add up the bytes
that the period's purges reclaimed. With --within it names every deletion that took or is taking
longer, and then exits 3. One that was abandoned, or whose bytes were kept, has not finished.`,
		Example: "  reaper report --since 90d\n" +
			"  reaper report --since 2026-01-01T00:00:00Z --tenant t1 --within 30d --csv",
		Args: cobra.NoArgs,
	}
	tenantFlag(cmd, &tenant, "only this `tenant`", false)
	span.addFlags(cmd, "time")
	_ = cmd.MarkFlagRequired("since")
	csvFlag(cmd, &wantsCSV)
	cmd.Flags().Func("within", "the `duration` that a deletion may take, such as 30d", func(value string) (err error) {
		within, err = events.ParseDuration(value)
		if err == nil && within <= 0 {
			return errors.New("it must be above zero")
		}
		return err
	})
	cmd.RunE = a.operated(0, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		format, err := a.format(wantsCSV)
		if err != nil {
			return err
		}
		reports := operator.Reports()
		r, err := reports.Report(ctx, store.Period{Tenant: tenant, Since: span.since, Until: span.until}, within)
		if err != nil {
			return selectorMisuse(err)
		}
		late := reports.Late(ctx, r)
		switch format {
		case asJSON:
			err = writeReportJSON(a.stdout, r, late)
		case asCSV:
			err = a.writeReportCSV(r, late)
		case asTable:
			err = writeReportText(a.stdout, r, late)
		}
		if err == nil && r.Total.Late > 0 {
			return refused(fmt.Errorf("deletions that took or are taking longer than %s: %d", elapsed(within),
				r.Total.Late))
		}
		return err
	})
	return cmd
}

// latePages are a report's late deletions, which may be too many to hold.
type latePages = iter.Seq2[[]store.LateDeletion, error]

func eachPage(late latePages, write func([]store.LateDeletion) error) error {
	for rows, err := range late {
		if err == nil {
			err = write(rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var accountTable = table[store.Account]{
	headings: []string{"TENANT", "ASKED", "FINISHED", "OPEN", "KEPT", "ABANDONED", "MEASURED BYTES", "DECLARED BYTES"},
	cells: func(t store.Account) []string {
		return append(numbered(t.Tenant, t.Asked, t.Finished, t.Open, t.Kept, t.Abandoned), size(t.Measured),
			size(t.Declared))
	},
}

// numbered returns a row of a name and numbers.
func numbered(name string, numbers ...int64) []string {
	cells := []string{name}
	for _, n := range numbers {
		cells = append(cells, strconv.FormatInt(n, 10))
	}
	return cells
}

func writeReportText(w io.Writer, r consumer.Report, late latePages) error {
	fmt.Fprintf(w, "Deletions asked for from %s to %s, as they stand at %s.\n\n", when(r.Since), when(r.Until),
		when(r.At))
	rows := r.Tenants
	if len(rows) != 1 {
		r.Total.Tenant = events.AllTenants
		rows = append(rows, r.Total)
	}
	if err := accountTable.writer(w, asTable).write(rows); err != nil {
		return err
	}
	fmt.Fprint(w, `
Bytes are those of the period's purges, counted in two ways. Measured is what storage was seen to hold;
with unique_keys it is not asked about a key. Declared is what events said, and does not show that a key existed.
`)
	for _, note := range r.Notes {
		fmt.Fprintln(w, note)
	}
	if r.Within == 0 {
		return nil
	}
	if r.Total.Late == 0 {
		_, err := fmt.Fprintf(w, "\nNone took or is taking longer than %s.\n", elapsed(r.Within))
		return err
	}
	fmt.Fprintf(w, "\nThese took or are taking longer than %s:\n", elapsed(r.Within))
	lateTable := table[store.LateDeletion]{
		headings: []string{"TENANT", "KIND", "NAME", "OUTCOME", "ASKED", "FINISHED"},
		cells:    lateCells,
	}
	return eachPage(late, lateTable.writer(w, asTable).write)
}

func lateCells(d store.LateDeletion) []string {
	return []string{d.Tenant, string(d.Kind), d.Name, d.Outcome, when(d.AskedAt), when(d.FinishedAt)}
}

// elapsed writes whole days as --within takes them.
func elapsed(d time.Duration) string {
	const day = 24 * time.Hour
	if d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return d.String()
}

// writeReportJSON writes one object, and streams its last member, "late".
func writeReportJSON(w io.Writer, r consumer.Report, late latePages) error {
	var out bytes.Buffer
	if err := writeJSON(&out, r); err != nil {
		return err
	}
	out.Truncate(out.Len() - len("}\n"))
	fmt.Fprintf(&out, `,"within_seconds":%s,"late":[`, strconv.FormatFloat(r.Within.Seconds(), 'f', -1, 64))
	separator := ""
	err := eachPage(late, func(rows []store.LateDeletion) error {
		for _, d := range rows {
			d.AskedAt, d.FinishedAt = d.AskedAt.UTC(), d.FinishedAt.UTC()
			out.WriteString(separator)
			separator = ","
			if err := writeJSON(&out, d); err != nil {
				return err
			}
			out.Truncate(out.Len() - len("\n"))
		}
		_, err := out.WriteTo(w)
		return err
	})
	if err != nil {
		return err
	}
	out.WriteString("]}\n")
	_, err = out.WriteTo(w)
	return err
}

// writeReportCSV writes one table, whose first column says what a row is. The notes go to standard error.
func (a *app) writeReportCSV(r consumer.Report, late latePages) error {
	for _, note := range r.Notes {
		fmt.Fprintln(a.stderr, "reaper:", note)
	}
	accountFields := []string{"row", "tenant_id", "asked", "finished", "open", "kept", "abandoned", "recoverable", "late",
		"measured_bytes", "declared_bytes"}
	fields := append(accountFields, "kind", "name", "outcome", "asked_at", "finished_at")
	out := table[[]string]{fields: fields, record: func(cells []string) []string {
		return append(cells, make([]string, len(fields)-len(cells))...)
	}}.writer(a.stdout, asCSV)
	var records [][]string
	for _, t := range r.Tenants {
		cells := numbered(t.Tenant, t.Asked, t.Finished, t.Open, t.Kept, t.Abandoned, t.Recoverable, t.Late,
			t.Measured, t.Declared)
		records = append(records, append([]string{"tenant"}, cells...))
	}
	if err := out.write(records); err != nil {
		return err
	}
	return eachPage(late, func(rows []store.LateDeletion) error {
		records = records[:0]
		for _, d := range rows {
			record := make([]string, len(accountFields))
			record[0], record[1] = "late", d.Tenant
			records = append(records, append(record, lateCells(d)[1:]...))
		}
		return out.write(records)
	})
}
