package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/consumer/internal/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check connections, streams, clocks and buckets",
		Long: `Check Postgres, NATS, the clocks, each references query and each bucket. Say what a delete means on
each bucket, and how to mend each finding. It only reads, so it does not test the right to delete.
It exits 0 on warnings, and 1 if something stops Reaper from working.`,
		Example: "  reaper doctor\n  reaper doctor --json --timeout 20s",
		Args:    cobra.NoArgs,
		RunE: a.operated(config.NeedBuckets, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
			if timeout <= 0 {
				return misuse(errors.New("--timeout must be above zero, such as 5s"))
			}
			r, err := operator.Doctor(ctx, timeout)
			if err != nil {
				return err
			}
			if err := report(a, r, func(w io.Writer) { printFindings(w, r) }); err != nil || r.Errors == 0 {
				return err
			}
			return errors.New("the findings marked error stop Reaper from working")
		}),
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "how long to wait for each answer")
	return cmd
}

func printFindings(w io.Writer, r doctor.Report) {
	const line = "  %-7s  %-13s  %s\n"
	for i, f := range r.Findings {
		if i == 0 {
			fmt.Fprintln(w, escape(f.Subject))
		} else if f.Subject != r.Findings[i-1].Subject {
			fmt.Fprintf(w, "\n%s\n", escape(f.Subject))
		}
		fmt.Fprintf(w, line, f.Level, f.Check, escape(f.Message))
		if f.Mend != "" {
			fmt.Fprintf(w, line, "", "", "Mend: "+escape(f.Mend))
		}
	}
	fmt.Fprintf(w, "\n%s, %s.\n", english.Plural(r.Errors, "error", ""), english.Plural(r.Warnings, "warning", ""))
}
