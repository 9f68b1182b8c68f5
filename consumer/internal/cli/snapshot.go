package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/store"
)

func (a *app) snapshotCommand() *cobra.Command {
	cmd := group("snapshot", "List and verify the backup catalog", a.snapshotListCommand(), a.snapshotVerifyCommand())
	cmd.Long = `The catalog is filled by events: reaper publish snapshot.taken, snapshot.expired and snapshot.restored.`
	cmd.Example = "  reaper snapshot verify nightly-42"
	return cmd
}

func (a *app) snapshotListCommand() *cobra.Command {
	var tenant string
	cmd := &cobra.Command{Use: "list", Short: "List the snapshots", Example: "  reaper snapshot list --tenant t1",
		Args: cobra.NoArgs}
	tenantFlag(cmd, &tenant, "only those that cover this tenant", false)
	cmd.RunE = a.operated(0, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		catalog, err := operator.Snapshots(ctx, tenant)
		if err != nil {
			return err
		}
		return report(a, append([]store.Snapshot{}, catalog...), func(w io.Writer) {
			fmt.Fprintln(w, "TENANT\tSNAPSHOT\tTAKEN\tEXPIRES\tRETAINED")
			for _, s := range catalog {
				row(w, s.Tenant, s.ID, when(s.TakenAt), when(s.ExpiresAt), fmt.Sprint(s.Retained(time.Now())))
			}
		})
	})
	return cmd
}

func (a *app) snapshotVerifyCommand() *cobra.Command {
	var tenant string
	cmd := &cobra.Command{
		Use:   "verify SNAPSHOT_ID",
		Short: "Check that restoring a snapshot would find its objects",
		Long: `Asks storage for every object that Reaper knows the snapshot can name, and checks that each lies in
its tenant's namespace. It knows only what events have told it. Exits 3 if anything is wrong.`,
		Example: "  reaper snapshot verify nightly-42 --tenant t1",
		Args:    cobra.ExactArgs(1),
	}
	tenantFlag(cmd, &tenant, "the snapshot's tenant, or the one to check of a snapshot of all", false)
	cmd.RunE = a.operated(config.NeedBuckets, func(ctx context.Context, operator *consumer.Operator, args []string) error {
		v, err := operator.VerifySnapshot(ctx, tenant, args[0])
		if err != nil {
			return err
		}
		err = report(a, v, func(w io.Writer) {
			for _, p := range v.Problems {
				row(w, p.Problem, p.Tenant, p.FileID, p.Bucket+"/"+p.Key)
			}
			fmt.Fprintf(w, "Snapshot %s: %s checked, %s.\n", escape(v.ID), english.Plural(v.Checked, "artifact", ""),
				english.Plural(v.ProblemCount, "problem", ""))
			if !v.Retained {
				fmt.Fprintln(w, "It has expired, so it no longer keeps these objects from being purged.")
			}
		})
		if err == nil && v.ProblemCount > 0 {
			return refused(fmt.Errorf("restoring this snapshot would miss %s",
				english.Plural(v.ProblemCount, "artifact", "")))
		}
		return err
	})
	return cmd
}
