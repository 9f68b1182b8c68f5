package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
)

type paused struct {
	Paused bool   `json:"paused"`
	Tenant string `json:"tenant_id,omitempty"`
}

func whose(tenant string) string {
	if tenant == "" || tenant == events.AllTenants {
		return "all tenants"
	}
	return "tenant " + escape(tenant)
}

func (a *app) pauseCommand() *cobra.Command {
	var tenant string
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop purging, for all tenants or one",
		Long: "No process starts a purge until \"reaper resume\". Events are still applied, " +
			"and a purge in hand finishes.",
		Example: "  reaper pause\n  reaper pause --tenant t1",
		Args:    cobra.NoArgs,
	}
	tenantFlag(cmd, &tenant, "only this tenant", false)
	cmd.RunE = a.operated(0, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		if err := operator.Pause(ctx, tenant); err != nil {
			return err
		}
		return report(a, paused{true, tenant}, func(w io.Writer) {
			fmt.Fprintf(w, "Purging is paused for %s.\n", whose(tenant))
		})
	})
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	var tenant string
	var force bool
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "End a pause or a history gap",
		Long: `Without --tenant it ends the pause of all tenants and any history gap; a tenant's own pause stays.
After a gap it exits 3 while stored events remain unapplied: run "reaper replay" first.`,
		Example: "  reaper resume\n  reaper resume --tenant t1",
		Args:    cobra.NoArgs,
	}
	tenantFlag(cmd, &tenant, "end only this tenant's own pause", false)
	cmd.Flags().BoolVar(&force, "force", false,
		"end a history gap even though events are unapplied; a lost hold or restore then protects nothing")
	cmd.MarkFlagsMutuallyExclusive("tenant", "force")
	resume := func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		r, err := operator.Resume(ctx, tenant, force)
		if errors.Is(err, consumer.ErrUnapplied) {
			return refused(errors.Join(report(a, r, func(w io.Writer) { describeGaps(w, "Still open", r.Gaps) }), err))
		} else if err != nil {
			return err
		}
		return report(a, r, func(w io.Writer) { describeResume(w, tenant, r) })
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if tenant != "" {
			return a.operated(0, resume)(cmd, args)
		}
		return a.operated(config.NeedBuckets, resume)(cmd, args)
	}
	return cmd
}

func describeGaps(w io.Writer, state string, gaps []string) {
	for _, gap := range gaps {
		fmt.Fprintf(w, "%s: %s\n", state, escape(gap))
	}
}

func describeResume(w io.Writer, tenant string, r consumer.Resumed) {
	describeGaps(w, "Gap closed", r.Gaps)
	if r.Unapplied > 0 {
		fmt.Fprintf(w, "Left unapplied: %s.\n", english.Plural(r.Unapplied, "event", ""))
	}
	fmt.Fprintf(w, "Resumed for %s.\n", whose(tenant))
	for _, still := range r.StillPaused {
		fmt.Fprintf(w, "Still paused: %s.\n", whose(still))
	}
}
