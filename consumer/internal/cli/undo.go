package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
)

// undoResult is the JSON form, which has to hold the list that the text form streams.
type undoResult struct {
	consumer.Undone
	Lost []handlers.TooLate `json:"lost"`
}

func (a *app) undoCommand() *cobra.Command {
	var options consumer.UndoOptions
	var p period
	cmd := &cobra.Command{
		Use:   "undo --since TIME",
		Short: "Take back the deletions stored in a period",
		Long: `Publishes deletions.undone, which takes back every deletion that JetStream stored in the period, erasures
and shares included. Lists those whose purge had already started, and exits 3 if there are any.`,
		Example: "  reaper undo --since 45m --dry-run\n" +
			"  reaper undo --since 2026-01-02T15:00:00Z --until 2026-01-02T15:20:00Z --tenant t1",
		Args: cobra.NoArgs,
	}
	p.addFlags(cmd, "stored time")
	_ = cmd.MarkFlagRequired("since")
	tenantFlag(cmd, &options.Tenant, "only this tenant's deletions", false)
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "count what would come back, and change nothing")
	cmd.RunE = a.operated(config.NeedBuckets, func(ctx context.Context, operator *consumer.Operator, _ []string) (err error) {
		options.Since, options.Until = p.since, p.until
		result := undoResult{Lost: []handlers.TooLate{}}
		result.Undone, err = operator.Undo(ctx, options, func(late handlers.TooLate) {
			if a.json {
				result.Lost = append(result.Lost, late)
				return
			}
			row(a.stdout, "too late", late.Tenant, string(late.Kind), late.Name, when(late.ClaimedAt))
		})
		if err != nil {
			return err
		}
		err = report(a, result, func(w io.Writer) {
			format := "Took back %s; %d too late.\n"
			if result.DryRun {
				format = "Would take back %s; %d too late. This was a dry run.\n"
			}
			fmt.Fprintf(w, format, english.Plural(result.Restored, "deletion", ""), result.TooLate)
		})
		if err == nil && result.TooLate > 0 {
			return refused(fmt.Errorf("the purge of %s has started or ended; only a backup or an older version can "+
				"bring those bytes back",
				english.Plural(result.TooLate, "deletion", "")))
		}
		return err
	})
	return cmd
}
