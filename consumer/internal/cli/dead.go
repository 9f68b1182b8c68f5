package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

func (a *app) deadCommand() *cobra.Command {
	cmd := group("dead", "Inspect and resolve events that could not be applied",
		a.deadListCommand(), a.deadShowCommand(), a.deadRetryCommand(), a.deadDiscardCommand())
	cmd.Example = "  reaper dead list\n  reaper dead show 12\n  reaper dead retry 12"
	return cmd
}

func (a *app) deadListCommand() *cobra.Command {
	var after, limit uint32
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the unresolved dead letters, oldest first",
		Example: "  reaper dead list --limit 20 --json",
		Args:    cobra.NoArgs,
		RunE: a.operated(0, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
			letters, err := operator.Reports().Letters(ctx, store.LetterFilter{After: int64(after), Limit: int(limit)})
			if err != nil {
				return err
			}
			return report(a, letters, func(w io.Writer) {
				if len(letters) == 0 {
					fmt.Fprintln(w, "No dead letters.")
					return
				}
				printLetters(w, letters)
			})
		}),
	}
	cmd.Flags().Uint32Var(&after, "after", 0, "start after this `id`")
	cmd.Flags().Uint32Var(&limit, "limit", 0, "list at most `n`; 0 is all")
	return cmd
}

func printLetters(w io.Writer, letters []store.Letter) {
	fmt.Fprintln(w, "ID\tSTORED\tSUBJECT\tTENANT\tFIELD\tCAUSE")
	for _, d := range letters {
		row(w, fmt.Sprint(d.ID), when(d.StoredAt), d.Subject, d.TenantID, d.Field, d.Cause)
	}
}

func (a *app) deadShowCommand() *cobra.Command {
	var raw bool
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show a dead letter with its message",
		Example: "  reaper dead show 12\n  reaper dead show 12 --raw > event.json",
		Args:    cobra.ExactArgs(1),
		RunE: a.operated(0, func(ctx context.Context, operator *consumer.Operator, args []string) error {
			ids, err := parseIDs(args)
			if err != nil {
				return err
			}
			d, err := operator.DeadLetter(ctx, ids[0])
			switch {
			case errors.Is(err, store.ErrNotFound):
				return fmt.Errorf(`there is no dead letter %d; see "reaper dead list"`, ids[0])
			case err != nil:
				return fmt.Errorf("read dead letter %d from database.url: %w", ids[0], err)
			case raw && !isTerminal(a.stdout):
				return operator.WriteBody(ctx, d.ID, a.stdout)
			}
			return a.showDead(d)
		}),
	}
	cmd.Flags().BoolVar(&raw, "raw", false, "write only the body, byte for byte, to a file or a pipe")
	return cmd
}

func (a *app) showDead(d store.DeadLetter) error {
	result := struct {
		store.Letter
		Next        string       `json:"next,omitempty"`
		BlocksAll   bool         `json:"blocks_every_tenant,omitempty"`
		Stream      string       `json:"stream"`
		Sequence    int64        `json:"sequence"`
		Resolution  string       `json:"resolution,omitempty"`
		Header      store.Header `json:"header,omitempty"`
		Body        string       `json:"body,omitempty"`
		BodyBase64  []byte       `json:"body_base64,omitempty"`
		BodyOmitted int64        `json:"body_omitted_bytes,omitempty"`
	}{
		Letter: store.Letter{ID: d.ID, Subject: d.Subject, StoredAt: d.StoredAt.UTC(), TenantID: d.TenantID,
			FileID: d.FileID, Field: d.Field, Cause: d.Cause, Setting: d.Setting},
		Stream: d.Stream, Sequence: d.Sequence, Resolution: d.Resolution, Header: d.Header,
	}
	result.Source = d.Source
	if d.Resolution == "" {
		result.Next, result.BlocksAll = handlers.Remedy(result.Letter), handlers.BlocksEveryTenant(result.Letter)
	}
	result.BodyOmitted = d.Size - int64(len(d.Body))
	if utf8.Valid(d.Body) {
		result.Body = string(d.Body)
	} else {
		result.BodyBase64 = d.Body
	}
	return report(a, result, func(w io.Writer) {
		row := func(name, value string) {
			if value != "" {
				fmt.Fprintf(w, "%s\t%s\n", name, escape(value))
			}
		}
		row("id", strconv.FormatInt(d.ID, 10))
		row("subject", d.Subject)
		row("source", d.Source)
		row("stored", fmt.Sprintf("%s, message %d of %s", result.StoredAt.Format(time.RFC3339), d.Sequence, d.Stream))
		row("tenant", d.TenantID)
		row("file", d.FileID)
		row("field", d.Field)
		row("cause", d.Cause)
		row("setting", d.Setting)
		row("resolution", d.Resolution)
		if result.BlocksAll {
			row("blocks", "every tenant: nothing is purged until it is resolved")
		}
		row("next", result.Next)
		for _, name := range slices.Sorted(maps.Keys(d.Header)) {
			row("header", name+": "+strings.Join(d.Header[name], ", "))
		}
		row("body", string(d.Body))
		if result.BodyOmitted > 0 {
			row("body", fmt.Sprintf("%d bytes; write them to a file with --raw", d.Size))
		}
	})
}

func parseIDs(args []string) ([]int64, error) {
	var ids []int64
	for _, arg := range args {
		id, err := strconv.ParseInt(arg, 10, 64)
		if err != nil || id < 1 {
			return nil, misuse(fmt.Errorf(`%.40q is not a dead letter's id; see "reaper dead list"`, arg))
		}
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
