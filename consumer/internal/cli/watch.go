package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/internal/tables"
)

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Put triggers and indexes on the tables that hold keys",
		Long: `Prints the SQL that a bucket's tables call for, to paste into a migration. The triggers tell Reaper
when a row lets go of a key, and the indexes let it ask quickly which keys are in use.

It works in database.references_url, or else database.url. --apply and --remove need the role
that owns the tables, and both can be repeated.`,
		Example: "  reaper watch --config reaper.yaml > watch.sql\n  reaper watch --config reaper.yaml --apply",
		Args:    cobra.NoArgs,
	}
	apply := cmd.Flags().Bool("apply", false, "make what is missing, and drop what no setting calls for")
	remove := cmd.Flags().Bool("remove", false, "drop every trigger and index that watch has made")
	cmd.MarkFlagsMutuallyExclusive("apply", "remove")
	patience := 5 * time.Second
	usage := fmt.Sprintf("the longest `duration` to wait for a table's lock (default %s)", patience)
	cmd.Flags().Func("lock-timeout", usage, func(value string) (err error) {
		patience, err = events.ParseDuration(value)
		if err == nil && patience < time.Millisecond {
			return errors.New("give at least 1ms")
		}
		return err
	})
	cmd.RunE = a.operated(0, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		switch {
		case *remove:
			return a.reportChanges(operator.Unwatch(ctx, patience))
		case len(a.cfg.Watched()) == 0:
			return misuse(errors.New(`no bucket has tables in the configuration file; "reaper discover" proposes them`))
		case *apply:
			return a.reportChanges(operator.Watch(ctx, patience))
		}
		plan, err := operator.WatchPlan(ctx)
		if err != nil {
			return watchError(err)
		}
		if a.json {
			return writeJSON(a.stdout, plan)
		}
		_, err = io.WriteString(a.stdout, plan.Script(patience))
		return err
	})
	return cmd
}

// reportChanges also prints what was done before a failure.
func (a *app) reportChanges(made []tables.Change, failure error) error {
	if failure != nil && len(made) == 0 {
		return watchError(failure)
	}
	err := report(a, tables.Plan{Changes: made}, func(w io.Writer) {
		for _, change := range made {
			verb := "Made"
			if change.Obsolete() {
				verb = "Dropped"
			}
			fmt.Fprintf(w, "%s %s.\n", verb, escape(change.String()))
		}
		if len(made) == 0 {
			fmt.Fprintln(w, "There was nothing to change.")
		}
	})
	return errors.Join(failure, err)
}

func watchError(err error) error {
	_, isSetting := errors.AsType[tables.SettingError](err)
	if isSetting || errors.Is(err, consumer.ErrNoEnqueue) || errors.Is(err, consumer.ErrMayNotEnqueue) {
		return misuse(err)
	}
	return err
}
