package cli

import (
	"bufio"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/export"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// maxLast bounds --limit, as those rows are held in memory to be printed oldest first.
const maxLast = 100_000

func (a *app) auditCommand() *cobra.Command {
	var filter store.AuditFilter
	var span period
	var format string
	var limit uint32
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Print the audit log as JSON Lines or CSV",
		Long: `Print the audit log, oldest first. Filters combine. In CSV, a cell that a spreadsheet would take
for a formula gets a leading apostrophe; the column "detail" has the exact text as JSON.`,
		Example: "  reaper audit --tenant t1 --file f1\n" +
			"  reaper audit --action file.purged --since 7d --format csv > purged.csv",
		Args: cobra.NoArgs,
	}
	tenantFlag(cmd, &filter.Tenant, "only this tenant's rows", false)
	nameFlag(cmd, "project", &filter.ProjectID, "only the rows about this project and its files")
	nameFlag(cmd, "file", &filter.FileID, "only the rows about this file")
	cmd.Flags().StringSliceVar(&filter.Actions, "action", nil, "only this `action`, such as file.purged; may be repeated")
	cmd.Flags().StringVar(&format, "format", "jsonl", "jsonl or csv")
	cmd.Flags().Uint32Var(&limit, "limit", 0, "only the last `n` rows; 0 is all")
	span.addFlags(cmd, "time")
	offer(cmd, "action", handlers.Actions()...)
	offer(cmd, "format", "jsonl", "csv")
	cmd.RunE = a.operated(0, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		for _, action := range filter.Actions {
			if !slices.Contains(handlers.Actions(), action) {
				return misuse(fmt.Errorf("--action %.60q is not one of: %s", action,
					strings.Join(handlers.Actions(), ", ")))
			}
		}
		out := bufio.NewWriter(a.stdout)
		var write func([]store.AuditRow) error
		switch {
		case cmd.Flags().Changed("action") && len(filter.Actions) == 0:
			return misuse(errors.New("--action is empty"))
		case limit > maxLast:
			return misuse(fmt.Errorf("--limit is at most %d; leave it out for all rows, or narrow them with --since",
				maxLast))
		case format == "jsonl":
			write = auditLines(out)
		case format == "csv" && !a.json:
			write = auditCSV(out)
		default:
			return misuse(errors.New("--format is jsonl or csv, and csv does not go with --json"))
		}
		filter.Since, filter.Until = span.since, span.until
		for rows, err := range operator.Reports().Audit(ctx, filter, int(limit)) {
			if err == nil {
				err = write(rows)
			}
			if err = errors.Join(err, out.Flush()); err != nil {
				return err
			}
		}
		return nil
	})
	return cmd
}

func auditLines(w io.Writer) func([]store.AuditRow) error {
	return func(rows []store.AuditRow) error {
		for _, r := range rows {
			r.At = r.At.UTC()
			if err := writeJSON(w, r); err != nil {
				return err
			}
		}
		return nil
	}
}

func auditCSV(w io.Writer) func([]store.AuditRow) error {
	records := [][]string{{"id", "at", "action", "tenant_id", "file_id", "event_id", "detail"}}
	return func(rows []store.AuditRow) error {
		for _, r := range rows {
			var detail strings.Builder
			d, err := r.Details()
			if err = errors.Join(err, writeJSON(&detail, r.Detail)); err != nil {
				return fmt.Errorf("audit row %d: %w", r.ID, err)
			}
			records = append(records, []string{strconv.FormatInt(r.ID, 10), r.At.UTC().Format(time.RFC3339Nano),
				export.Cell(r.Action), export.Cell(r.Tenant), export.Cell(d.FileID), export.Cell(r.EventID),
				strings.TrimSpace(detail.String())})
		}
		err := csv.NewWriter(w).WriteAll(records)
		records = records[:0]
		return err
	}
}
