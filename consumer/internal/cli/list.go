package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/export"
	"github.com/reaper/reaper/store"
)

var listedTable = table[store.Listed]{
	headings: []string{"TENANT", "KIND", "NAME", "KEY", "BYTES", "DEADLINE", "REASON", "DETAIL"},
	cells: func(r store.Listed) []string {
		return []string{r.Tenant, string(r.Kind), r.Name, r.Key, size(r.Bytes), when(r.Deadline), r.Reason, r.Detail}
	},
	fields: export.Cleanups.Names,
	record: export.Cleanups.Record,
}

func (a *app) listCommand() *cobra.Command {
	var selector store.Selector
	var wantsCSV bool
	var limit uint32
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the open cleanups, or what purges kept",
		Long: `List the open cleanups in the order in which they were opened, as a table, JSON Lines or CSV.
Selectors combine. --reason rewritten and --reason abandoned list the deletions that ended with
bytes left in storage. Bytes are the sizes that events declared.`,
		Example: `  reaper list --reason hold
  reaper list --tenant t1 --due-before +1d --json
  reaper list --reason rewritten --csv > kept.csv`,
		Args: cobra.NoArgs,
	}
	selectorFlags(cmd, &selector)
	csvFlag(cmd, &wantsCSV)
	cmd.Flags().Uint32Var(&limit, "limit", 0, "only the first `n` rows; 0 is all")
	cmd.RunE = a.operated(0, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		format, err := a.format(wantsCSV)
		if err != nil {
			return err
		}
		return selectorMisuse(a.list(ctx, operator.Reports(), selector, format, int64(limit)))
	})
	return cmd
}

func (a *app) list(ctx context.Context, reports consumer.Reports, s store.Selector, f format, limit int64) error {
	out := listedTable.writer(a.stdout, f)
	var shown int64
	for rows, err := range reports.List(ctx, s) {
		if err != nil {
			return err
		}
		if limit > 0 {
			rows = rows[:min(int64(len(rows)), limit-shown)]
		}
		if err := out.write(rows); err != nil {
			return err
		}
		shown += int64(len(rows))
		if shown == limit {
			break
		}
	}
	if f != asTable {
		return nil
	}
	if shown == 0 {
		_, err := fmt.Fprintln(a.stdout, "Nothing matches.")
		return err
	}
	total, err := reports.Total(ctx, s)
	if err == nil {
		_, err = fmt.Fprintf(a.stdout, "\n%d listed. Now matching: %d, with %s declared.\n",
			shown, total.Count, size(total.Bytes))
	}
	return err
}
