package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/store"
)

func (a *app) approveCommand() *cobra.Command {
	var tenant, file string
	var all, dryRun bool
	cmd := &cobra.Command{
		Use:   "approve {[--tenant T] [--file F] | --all}",
		Short: "Let cleanups that wait as needs_approval go ahead",
		Long: `Approves the cleanups that now wait because of purge.max_prefix_objects or purge.max_files_per_hour.
Every other guard is still asked.`,
		Example: "  reaper approve --all --dry-run\n  reaper approve --tenant t1 --file f1",
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
			if all == (tenant != "" || file != "") {
				return errors.New("give either --tenant, --file or both, or else --all")
			}
			return nil
		}),
	}
	tenantFlag(cmd, &tenant, "this tenant's cleanups", false)
	nameFlag(cmd, "file", &file, "only this file's")
	cmd.Flags().BoolVar(&all, "all", false, "every tenant's cleanups")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what waits, and change nothing")
	cmd.RunE = a.operated(0, func(ctx context.Context, operator *consumer.Operator, _ []string) (err error) {
		if file != "" {
			if tenant, err = a.oneTenant(tenant); err != nil {
				return err
			}
		}
		approvals, err := operator.Approve(ctx, tenant, file, dryRun)
		if err != nil {
			return err
		}
		return report(a, append([]store.Approval{}, approvals...), func(w io.Writer) {
			describeApprovals(w, approvals, dryRun)
		})
	})
	return cmd
}

func describeApprovals(w io.Writer, approvals []store.Approval, dryRun bool) {
	if len(approvals) == 0 {
		fmt.Fprintln(w, "Nothing waits for this approval.")
		return
	}
	total := 0
	fmt.Fprintln(w, "TENANT\tCLEANUPS\tWHY")
	for _, approval := range approvals {
		total += approval.Cleanups
		row(w, approval.Tenant, fmt.Sprint(approval.Cleanups), approval.Detail)
	}
	if dryRun {
		fmt.Fprintf(w, "Would approve %s. This was a dry run.\n", english.Plural(total, "cleanup", ""))
		return
	}
	fmt.Fprintf(w, "Approved %s.\n", english.Plural(total, "cleanup", ""))
}
