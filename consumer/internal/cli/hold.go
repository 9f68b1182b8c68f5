package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

func (a *app) holdCommand() *cobra.Command {
	cmd := group("hold", "Place, release and list legal holds", a.holdPlaceCommand(), a.holdReleaseCommand(),
		a.holdListCommand())
	cmd.Example = "  reaper hold place case-17 --tenant t1"
	return cmd
}

func (a *app) holdPlaceCommand() *cobra.Command {
	var e events.HoldPlaced
	cmd := &cobra.Command{
		Use:     "place HOLD_ID [--tenant T] [--project P | --file F]",
		Short:   "Keep a file, a project or a tenant from being purged",
		Long:    "Publishes hold.placed. The hold counts from the moment it is stored, also while no Reaper is running.",
		Example: "  reaper hold place case-17 --tenant t1 --project p1 --reason 'Litigation'",
		Args:    cobra.ExactArgs(1),
	}
	tenantFlag(cmd, &e.TenantID, oneTenantUsage, false)
	cmd.Flags().StringVar(&e.ProjectID, "project", "", "hold only this project")
	cmd.Flags().StringVar(&e.FileID, "file", "", "hold only this file")
	cmd.Flags().StringVar(&e.Reason, "reason", "", "why, for the audit log")
	cmd.MarkFlagsMutuallyExclusive("project", "file")
	cmd.RunE = a.operated(0, func(ctx context.Context, operator *consumer.Operator, args []string) (err error) {
		e.HoldID = args[0]
		if e.TenantID, err = a.oneTenant(e.TenantID); err != nil {
			return err
		}
		return a.publishOne(ctx, operator, e, "placed")
	})
	return cmd
}

func (a *app) holdReleaseCommand() *cobra.Command {
	var e events.HoldReleased
	cmd := &cobra.Command{
		Use:     "release HOLD_ID [--tenant T]",
		Short:   "End a hold; what waited for it alone is purged within seconds",
		Example: "  reaper hold release case-17 --tenant t1",
		Args:    cobra.ExactArgs(1),
	}
	tenantFlag(cmd, &e.TenantID, oneTenantUsage, false)
	cmd.Flags().StringVar(&e.Reason, "reason", "", "why, for the audit log")
	cmd.RunE = a.operated(0, func(ctx context.Context, operator *consumer.Operator, args []string) (err error) {
		e.HoldID = args[0]
		if e.TenantID, err = a.oneTenant(e.TenantID); err != nil {
			return err
		}
		holds, err := operator.Holds(ctx, e.TenantID)
		if err == nil && !slices.ContainsFunc(holds, func(h store.Hold) bool { return h.ID == e.HoldID }) {
			a.log.Warn().Str("hold_id", e.HoldID).Msg("no such hold is applied for this tenant; see `reaper hold list`")
		}
		return a.publishOne(ctx, operator, e, "released")
	})
	return cmd
}

func (a *app) publishOne(ctx context.Context, operator *consumer.Operator, e events.Event, done string) error {
	err := operator.Publish(ctx, e)
	if _, invalid := errors.AsType[*events.FieldError](err); invalid {
		return misuse(err)
	} else if err != nil {
		return err
	}
	return report(a, e, func(w io.Writer) {
		fmt.Fprintf(w, "Hold %s: %s is stored for tenant %s.\n", done, e.Subject(), escape(e.Metadata().TenantID))
	})
}

func (a *app) holdListCommand() *cobra.Command {
	var tenant string
	cmd := &cobra.Command{Use: "list", Short: "List the standing holds", Example: "  reaper hold list --tenant t1",
		Args: cobra.NoArgs}
	tenantFlag(cmd, &tenant, "only this tenant's", false)
	cmd.RunE = a.operated(0, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		holds, err := operator.Holds(ctx, tenant)
		if err != nil {
			return err
		}
		return report(a, append([]store.Hold{}, holds...), func(w io.Writer) { printHolds(w, holds) })
	})
	return cmd
}

func printHolds(w io.Writer, holds []store.Hold) {
	fmt.Fprintln(w, "TENANT\tHOLD\tPROJECT\tFILE\tPLACED\tREASON")
	for _, h := range holds {
		row(w, h.Tenant, h.ID, h.ProjectID, h.FileID, when(h.PlacedAt), h.Reason)
	}
}
