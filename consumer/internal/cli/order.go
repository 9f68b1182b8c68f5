package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

const orderHelp = `

It acts at once on one --file or --key, and is otherwise a dry run until --apply. It publishes events, and
waits for a running service to apply them. It exits 3 if something was too late or nothing matched.`

// orderCommand adds what restore, purge and abandon share. check says what is wrong with their own flags.
func (a *app) orderCommand(cmd *cobra.Command, options *consumer.OrderOptions, check func() error) *cobra.Command {
	var apply bool
	cmd.Long += orderHelp
	selectorFlags(cmd, &options.Selector)
	cmd.Flags().BoolVar(&apply, "apply", false, "act on all that is selected")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "change nothing, even for one file or key")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 30*time.Second,
		"stop waiting after this long without progress")
	cmd.MarkFlagsMutuallyExclusive("apply", "dry-run")
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
		switch {
		case options.Selector == store.Selector{}:
			return errors.New("give at least one of --tenant, --project, --file, --hold, --bucket, --key, " +
				"--reason and --due-before")
		case options.Timeout < 0:
			return errors.New("--timeout is negative")
		}
		return check()
	})
	cmd.RunE = a.operated(config.NeedBuckets, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		single := options.Selector.FileID != "" || options.Selector.Key != ""
		options.DryRun = options.DryRun || !single && !apply
		counts, err := operator.Order(ctx, *options, func(steps []handlers.OrderStep) error {
			return a.printSteps(options.Verb, steps)
		})
		if len(counts) > 0 && !a.json {
			printCounts(a.stdout, *options, counts)
		}
		if err != nil {
			return selectorMisuse(err)
		}
		return orderError(*options, counts)
	})
	return cmd
}

// printSteps prints a line for each item, so that no selection is too large for it.
func (a *app) printSteps(verb handlers.Verb, steps []handlers.OrderStep) error {
	columns := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, s := range steps {
		if a.json {
			if err := writeJSON(a.stdout, s); err != nil {
				return err
			}
			continue
		}
		cells := []string{outcomeWords(verb, s.Outcome), s.Tenant, string(s.Kind), s.Name}
		if s.Reason != "" {
			cells = append(cells, s.Reason+": "+s.Detail)
		} else if s.Detail != "" {
			cells = append(cells, s.Detail)
		}
		row(columns, cells...)
	}
	return columns.Flush()
}

func outcomeWords(verb handlers.Verb, outcome handlers.StepOutcome) string {
	if outcome == handlers.StepSelected {
		return "to " + string(verb)
	}
	return strings.ReplaceAll(string(outcome), "_", " ")
}

func printCounts(w io.Writer, options consumer.OrderOptions, counts consumer.Counts) {
	var parts []string
	for _, outcome := range handlers.StepOutcomes {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprint(counts[outcome], " ", outcomeWords(options.Verb, outcome)))
		}
	}
	fmt.Fprint(w, strings.Join(parts, ", "), ".")
	if options.DryRun {
		fmt.Fprint(w, " This was a dry run; --apply acts.")
	}
	fmt.Fprintln(w)
}

// orderError gives the exit code.
func orderError(options consumer.OrderOptions, counts consumer.Counts) error {
	items := func(outcome handlers.StepOutcome) string { return english.Plural(counts[outcome], "item", "") }
	switch {
	case counts[handlers.StepPending] > 0:
		return fmt.Errorf(`no service applied the events for %s within %s. They are stored, and count once one does; `+
			`see "reaper status" and "reaper dead list"`, items(handlers.StepPending), options.Timeout)
	case counts[handlers.StepTooLate] > 0:
		return refused(fmt.Errorf("it is too late for %s", items(handlers.StepTooLate)))
	case counts[handlers.StepStillDeleted] > 0:
		return refused(fmt.Errorf("%s cannot come back this way", items(handlers.StepStillDeleted)))
	case len(counts) == 1 && counts[handlers.StepSkipped] > 0:
		return refused(fmt.Errorf("%s can act on nothing that matched", options.Verb))
	case len(counts) > 0:
		return nil
	case options.Verb == handlers.VerbAbandon:
		return refused(fmt.Errorf(`nothing matched that is overdue and waits as %s; see "reaper list"`,
			english.WordSeries(handlers.Abandonable, "or")))
	}
	return refused(errors.New(`nothing matched among the applied deletions; see "reaper list" and "reaper status"`))
}
