package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
)

func (a *app) sweepCommand() *cobra.Command {
	cmd := group("sweep", "Find objects and uploads that no event named", a.sweepOrphansCommand(),
		a.sweepUploadsCommand())
	cmd.Long = `A sweep is a dry run unless --apply, and --apply only creates cleanups: the service purges
them after their grace, once every guard allows it.`
	cmd.Example = "  reaper sweep orphans --bucket media"
	return cmd
}

func (a *app) sweepOrphansCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "orphans",
		Short: "Find old objects that nothing names, and files whose object is missing",
		Long: `An orphan is older than retention.orphan_age, and no registered file, upload, pin, open cleanup or
references query names it. Exits 3, creating nothing, if too many objects look like orphans or
nothing says which are in use.`,
		Example: "  reaper sweep orphans --bucket media --list\n  reaper sweep orphans --bucket media --apply",
	}
	request := a.sweeping(cmd, "object", (*consumer.Operator).SweepOrphans)
	request.MaxShare = config.DefaultMaxShare
	usage := fmt.Sprintf("refuse if more than this `share` of the objects listed are orphans (default %g)",
		request.MaxShare)
	cmd.Flags().Func("max-share", usage, func(value string) (err error) {
		if request.MaxShare, err = strconv.ParseFloat(value, 64); err != nil || !config.IsShare(request.MaxShare) {
			return errors.New("give a number above 0 and up to 1, such as 0.25")
		}
		return nil
	})
	return cmd
}

func (a *app) sweepUploadsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uploads",
		Short: "Find multipart uploads that were never finished",
		Long: `Finds multipart uploads whose start and last part are older than retention.orphan_age, at keys that
no open upload names. Their cleanups abort them; the object at the key is never touched.`,
		Example: "  reaper sweep uploads --bucket media --apply --grace 1h",
	}
	a.sweeping(cmd, "upload", (*consumer.Operator).SweepUploads)
	return cmd
}

type sweepMethod func(*consumer.Operator, context.Context, handlers.Sweep) (handlers.SweepResult, error)

// sweeping gives cmd the flags and the action that both sweeps share, and returns the request that the flags fill.
func (a *app) sweeping(cmd *cobra.Command, noun string, sweep sweepMethod) *handlers.Sweep {
	request := sweepFlags(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "only show the plan, as without --apply")
	list := cmd.Flags().Bool("list", false, "print every finding, not only a sample")
	cmd.Args = cobra.NoArgs
	cmd.RunE = a.operated(config.NeedBuckets, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		if *dryRun && request.Apply {
			return misuse(errors.New("--dry-run and --apply contradict each other; give one"))
		}
		if err := a.completeSweep(request, cmd.Flags().Changed("grace")); err != nil {
			return misuse(err)
		}
		out := a.newSweepOutput(noun, *list, request)
		result, err := sweep(operator, ctx, *request)
		_, isRefusal := errors.AsType[handlers.SweepRefused](err)
		if err != nil && !isRefusal {
			out.abandon()
			return fmt.Errorf("the sweep failed after creating %s: %w", english.Plural(result.Recorded, "cleanup", ""),
				err)
		}
		if err := out.finish(result); err != nil || !isRefusal {
			return err
		}
		return refused(fmt.Errorf("refused: %w", err))
	})
	return request
}

// sweepFlags refuses empty values, which an unset shell variable would turn into "everything".
func sweepFlags(cmd *cobra.Command) *handlers.Sweep {
	request := new(handlers.Sweep)
	flags := cmd.Flags()
	flags.BoolVar(&request.Apply, "apply", false, "create a cleanup for each candidate")
	nameFlag(cmd, "bucket", &request.Bucket, "the bucket's `name`; needed if several are configured")
	flags.Func("prefix", "only the keys in this `folder`", func(value string) error {
		request.Prefix = strings.TrimSuffix(value, "/") + "/"
		return events.CheckKey(value)
	})
	const graceUsage = "the `duration` before the purge (default retention.grace, or the longest of the bucket's tables)"
	flags.Func("grace", graceUsage, func(value string) (err error) {
		request.Grace, err = events.ParseDuration(value)
		return err
	})
	flags.Func("older-than", "a `duration` longer than retention.orphan_age", func(value string) (err error) {
		if request.Age, err = events.ParseDuration(value); err == nil && request.Age == 0 {
			return errors.New("an age of zero would make everything old")
		}
		return err
	})
	return request
}

// completeSweep checks a request against the settings, and takes from them what it leaves out.
func (a *app) completeSweep(request *handlers.Sweep, hasGrace bool) error {
	if least := a.cfg.Retention.OrphanAge; request.Age != 0 && request.Age < least {
		return fmt.Errorf("--older-than is %s, but it can only raise retention.orphan_age, which is %s",
			events.Duration(request.Age), events.Duration(least))
	}
	var names []string
	for _, b := range a.cfg.Buckets {
		if b.Name == request.Bucket || request.Bucket == "" && len(a.cfg.Buckets) == 1 {
			request.Bucket = b.Name
			if !hasGrace {
				request.Grace = a.cfg.UnusedGrace(b)
			}
			return nil
		}
		names = append(names, b.Name)
	}
	return fmt.Errorf("--bucket must name a configured bucket: %s", strings.Join(names, ", "))
}
