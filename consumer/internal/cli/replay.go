package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
)

const replayLogInterval = 5 * time.Second

func (a *app) replayCommand() *cobra.Command {
	var options consumer.ReplayOptions
	var p period
	cmd := &cobra.Command{
		Use:   "replay {--since TIME | --from-seq N}",
		Short: "Apply stored events and purge receipts again",
		Long: `Reads the streams again, without disturbing the running services, and applies what the database lacks.
Deadlines stay as they were. It can be interrupted and run again. Exits 3 if part of the range cannot be read.`,
		Example: "  reaper replay --since 2d --dry-run\n  reaper replay --from-seq 1",
		Args:    cobra.NoArgs,
	}
	p.addFlags(cmd, "stored time")
	cmd.Flags().Func("from-seq", "from this stream `sequence`; 1 is the beginning", func(value string) (err error) {
		if options.FromSeq, err = strconv.ParseUint(value, 10, 64); err != nil || options.FromSeq == 0 {
			return errors.New("give a whole number from 1")
		}
		return nil
	})
	cmd.Flags().Func("subject", "only this `event`; may be repeated", func(value string) error {
		if !slices.Contains(events.Subjects(), value) {
			return fmt.Errorf("it is not an event; the events are %s", strings.Join(events.Subjects(), ", "))
		}
		options.Subjects = append(options.Subjects, value)
		return nil
	})
	tenantFlag(cmd, &options.Tenant, "only this tenant's events", false)
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "count what would be applied, and change nothing")
	cmd.MarkFlagsOneRequired("since", "from-seq")
	cmd.MarkFlagsMutuallyExclusive("since", "from-seq")
	offer(cmd, "subject", events.Subjects()...)
	cmd.RunE = a.operated(config.NeedBuckets, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		options.Since, options.Until = p.since, p.until
		logged := time.Now()
		options.Progress = func(read int) {
			if time.Since(logged) >= replayLogInterval {
				logged = time.Now()
				a.log.Info().Int("read", read).Msg("replaying")
			}
		}
		r, err := operator.Replay(ctx, options)
		if err != nil {
			return fmt.Errorf("the replay stopped, and is safe to run again: %w", err)
		}
		if err := report(a, r, func(w io.Writer) { describeReplay(w, r) }); err != nil || len(r.Incomplete) == 0 {
			return err
		}
		return refused(errors.New("part of the range could not be replayed; " +
			"publish those events again from their source"))
	})
	return cmd
}

func describeReplay(w io.Writer, r consumer.Replayed) {
	fmt.Fprintf(w, "Read %s", english.Plural(r.Read, "message", ""))
	if r.Skipped > 0 {
		fmt.Fprintf(w, ", and skipped %d", r.Skipped)
	}
	changes := fmt.Sprintf("%s, %s and %s", english.Plural(r.New, "new event", ""),
		english.Plural(r.Purges, "purge", ""), english.Plural(r.DeadLetters, "dead letter", ""))
	switch {
	case r.New+r.Purges+r.DeadLetters == 0:
		fmt.Fprintln(w, ". Nothing changed: the database lacks none of them.")
	case r.DryRun:
		fmt.Fprintf(w, ". Would record %s. This was a dry run.\n", changes)
	default:
		fmt.Fprintf(w, ". Recorded %s.\n", changes)
	}
	for _, why := range r.Incomplete {
		fmt.Fprintln(w, "Incomplete:", escape(why))
	}
}
