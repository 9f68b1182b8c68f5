package cli

import (
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/handlers"
)

func (a *app) restoreCommand() *cobra.Command {
	options := consumer.OrderOptions{Order: handlers.Order{Verb: handlers.VerbRestore}}
	cmd := &cobra.Command{
		Use:   "restore SELECTOR...",
		Short: "Take back deletions whose purge has not started",
		Long: "Takes back the deletions of files, objects, projects and tenants. Uploads and transcodes cannot " +
			"be restored.",
		Example: `  reaper restore --tenant t1 --file f1 --shares
  reaper restore --tenant t1 --project p1 --apply`,
	}
	cmd.Flags().BoolVar(&options.Shares, "shares", false, "also bring back the shares that the deletions revoked")
	return a.orderCommand(cmd, &options, func() error { return nil })
}
