package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/store"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show what waits and why, consumer lag and dead letters",
		Long: `Show the open cleanups by reason, what purges kept, consumer lag, dead letters, and the fields
that events carry and Reaper does not know. If NATS cannot be asked, it shows the rest and exits 3.`,
		Example: "  reaper status\n  reaper status --json",
		Args:    cobra.NoArgs,
		RunE: a.operated(0, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
			s, err := operator.Reports().Status(ctx)
			if err != nil {
				return err
			}
			if err := report(a, s, func(w io.Writer) { printStatus(w, s) }); err != nil || s.NATSError == "" {
				return err
			}
			return refused(fmt.Errorf("consumer lag is unknown: %s", s.NATSError))
		}),
	}
}

func printStatus(w io.Writer, s consumer.Status) {
	for _, g := range s.Gaps {
		fmt.Fprintf(w, "Nothing is purged: %s. Run \"reaper replay\", then \"reaper resume\".\n\n", escape(g.Cause))
	}
	if len(s.Paused) > 0 {
		fmt.Fprintf(w, "Paused tenants (* is all): %s\n\n", escape(strings.Join(s.Paused, ", ")))
	}
	printTallies(w, s.Waiting)
	printKept(w, s.Kept)
	if len(s.Consumers) > 0 {
		fmt.Fprintln(w, "\nCONSUMER\tSTREAM\tPENDING\tUNACKED")
	} else if s.NATSError == "" {
		fmt.Fprintln(w, "\nNo consumer exists yet: \"reaper run\" sets them up.")
	}
	for _, c := range s.Consumers {
		row(w, c.Consumer, c.Stream, fmt.Sprint(c.Pending), fmt.Sprint(c.Unacked))
	}
	fmt.Fprintf(w, "\nDead letters:\t%d\nStanding holds:\t%d\nEvents in the outbox:\t%d\nCascades under way:\t%d\n",
		s.DeadLetters, s.Holds, s.Outbox, s.Cascades)
	if len(s.Unsettled) > 0 {
		fmt.Fprintln(w, "\nREFUSED IN A CASCADE\tTENANT\tATTEMPTS\tERROR")
	}
	for _, u := range s.Unsettled {
		row(w, string(u.Kind)+" "+u.Name, u.Tenant, fmt.Sprint(u.Attempts), u.Error)
	}
	if len(s.CDN) > 0 {
		fmt.Fprintln(w, "\nCDN OF BUCKET\tREQUESTS\tFAILING\tERROR")
	}
	for _, c := range s.CDN {
		row(w, c.Bucket, fmt.Sprint(c.Requests), fmt.Sprint(c.Failing), c.Error)
	}
	if len(s.UnknownFields) > 0 {
		fmt.Fprintln(w, "\nUNKNOWN FIELD\tIN\tSEEN")
	}
	for _, f := range s.UnknownFields {
		row(w, f.Field, f.Subject, when(f.LastSeen))
	}
}

func printTallies(w io.Writer, tallies []store.Tally) {
	if len(tallies) == 0 {
		fmt.Fprintln(w, "No cleanup is open.")
		return
	}
	fmt.Fprintln(w, "WAITING\tCLEANUPS\tBYTES\tOLDEST DEADLINE")
	for _, t := range tallies {
		row(w, t.Reason, fmt.Sprint(t.Count), size(t.Bytes), when(t.Oldest))
	}
}

func printKept(w io.Writer, tallies []store.Tally) {
	if len(tallies) > 0 {
		fmt.Fprintln(w, "\nKEPT IN STORAGE\tDELETIONS\tBYTES\tSEE")
	}
	for _, t := range tallies {
		row(w, t.Reason, fmt.Sprint(t.Count), size(t.Bytes), "reaper list --reason "+t.Reason)
	}
}
