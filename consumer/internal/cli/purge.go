package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

func (a *app) purgeCommand() *cobra.Command {
	options := consumer.OrderOptions{Order: handlers.Order{Verb: handlers.VerbPurge}}
	cmd := &cobra.Command{
		Use:   "purge SELECTOR...",
		Short: "End the grace period of what is deleted",
		Long: `Ends the grace period of deletions that stand, though not before retention.min_grace. Every guard is
still asked, and what then waits is reported with its reason.`,
		Example: `  reaper purge --tenant t1 --file f1
  reaper purge --tenant t1 --apply
  reaper purge --bucket media --reason rewritten --written-before 2026-01-02T15:00:00Z --apply`,
	}
	now := time.Now()
	cmd.Flags().Func("written-before", "also delete what is kept as rewritten, if it was written before this `time`",
		func(value string) (err error) {
			options.WrittenBefore, err = parseDeadline(value, now)
			return err
		})
	return a.orderCommand(cmd, &options, func() error {
		switch {
		case options.WrittenBefore.After(now):
			return fmt.Errorf("--written-before %s is in the future; check its zone", when(options.WrittenBefore))
		case options.Selector.Reason == store.OutcomeRewritten && options.WrittenBefore.IsZero():
			return errors.New("what is kept as rewritten is tried again only with --written-before")
		}
		return nil
	})
}
