package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

func (a *app) deadRetryCommand() *cobra.Command {
	return a.resolving(&cobra.Command{
		Use:     "retry {ID... | --all}",
		Short:   "Apply dead letters again, under this command's configuration",
		Example: "  reaper dead retry 12 13\n  reaper dead retry --all --config reaper.yaml",
	}, config.NeedBuckets, resolver{store.Retried, (*consumer.Operator).Retry})
}

func (a *app) deadDiscardCommand() *cobra.Command {
	return a.resolving(&cobra.Command{
		Use:     "discard {ID... | --all}",
		Short:   "Resolve dead letters without applying them",
		Example: "  reaper dead discard 12",
	}, 0, resolver{store.Discarded, (*consumer.Operator).Discard})
}

// resolver is one way to resolve a dead letter.
type resolver struct {
	outcome string
	apply   func(*consumer.Operator, context.Context, int64) error
}

// resolution is what became of one dead letter.
type resolution struct {
	ID      int64  `json:"id"`
	Outcome string `json:"outcome"`
	Cause   string `json:"cause,omitempty"`
}

func (a *app) resolving(cmd *cobra.Command, need config.Need, r resolver) *cobra.Command {
	all := cmd.Flags().Bool("all", false, "take every unresolved dead letter")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return errors.New("give either the ids of dead letters or --all")
		}
		return nil
	}
	cmd.RunE = a.operated(need, func(ctx context.Context, operator *consumer.Operator, args []string) error {
		ids, err := parseIDs(args)
		if err != nil {
			return err
		}
		if *all {
			letters, err := operator.Reports().Letters(ctx, store.LetterFilter{})
			if err != nil {
				return err
			}
			for _, d := range letters {
				ids = append(ids, d.ID)
			}
		}
		results, err := r.each(ctx, operator, ids)
		return cmp.Or(report(a, results, func(w io.Writer) {
			if len(ids) == 0 {
				fmt.Fprintln(w, "No dead letters.")
			}
			for _, result := range results {
				line := fmt.Sprintf("%d %s: %s", result.ID, result.Outcome, result.Cause)
				fmt.Fprintln(w, escape(strings.TrimSuffix(line, ": ")))
			}
		}), err)
	})
	return cmd
}

// each goes on past a dead letter that is refused or unknown, and stops when the database fails.
func (r resolver) each(ctx context.Context, operator *consumer.Operator, ids []int64) ([]resolution, error) {
	results := []resolution{}
	var done, stillRefused int
	var failure error
	for _, id := range ids {
		err := r.apply(operator, ctx, id)
		_, invalid := errors.AsType[*events.FieldError](err)
		switch {
		case err == nil:
			done++
			results = append(results, resolution{id, r.outcome, ""})
		case invalid || store.Refused(err):
			stillRefused++
			results = append(results, resolution{id, "refused", err.Error()})
		case errors.Is(err, store.ErrNotFound):
			results = append(results, resolution{id, "not_found", "there is no unresolved dead letter with this id"})
		default:
			failure = fmt.Errorf("stopped at dead letter %d: %w", id, err)
		}
		if failure != nil {
			break
		}
	}
	if done == len(ids) {
		return results, nil
	}
	err := errors.Join(failure, fmt.Errorf("%d of %s %s", done, english.Plural(len(ids), "dead letter", ""), r.outcome))
	if done+stillRefused > 0 {
		return results, refused(err)
	}
	return results, err
}
