package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

func (a *app) abandonCommand() *cobra.Command {
	options := consumer.OrderOptions{Order: handlers.Order{Verb: handlers.VerbAbandon}}
	reasons := english.WordSeries(handlers.Abandonable, "or")
	cmd := &cobra.Command{
		Use:   "abandon SELECTOR... --note TEXT",
		Short: "Close cleanups that cannot finish, without deleting",
		Long: "Closes overdue cleanups that wait as " + reasons + `. Nothing is deleted, and their
files never read as purged or gone.`,
		Example: "  reaper abandon --bucket old-media --note 'The account was closed' --apply",
	}
	cmd.Flags().StringVar(&options.Note, "note", "", "why, for the audit log and the receipts")
	return a.orderCommand(cmd, &options, func() error {
		reason := options.Selector.Reason
		switch {
		case strings.TrimSpace(options.Note) == "":
			return errors.New("give --note, to say why")
		case reason != "" && !slices.Contains(handlers.Abandonable, reason):
			return fmt.Errorf("only what waits as %s can be abandoned", reasons)
		}
		// The note is checked before any event is published.
		return events.Validate(events.CleanupAbandoned{Item: events.Item{Kind: string(store.Tenant)},
			Note: options.Note})
	})
}
