package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
)

func (a *app) explainCommand() *cobra.Command {
	var q handlers.Question
	cmd := &cobra.Command{
		Use:   "explain ([--tenant T] [--file F | --project P] | [--bucket B] --key K)",
		Short: "Say whether a file, a key, a project or a tenant is really gone, and if not, why not",
		Long: `Tell one thing's whole story: its timeline, what became of each artifact, every guard that holds
it and until when, and the next step. With --project, or --tenant alone, report on all that it has.
--tenant may be left out where no namespace has {tenant}.

Give it the service's own configuration, as the guards depend on it. It changes nothing.
It exits 1 if Reaper knows nothing of the thing, or storage could not be asked.`,
		Example: `  reaper explain --tenant t1 --file f1
  reaper explain --bucket media --key t1/a.jpg --verify
  reaper explain --tenant t1 --verify > erasure-t1.txt`,
		Args: cobra.NoArgs,
	}
	tenantFlag(cmd, &q.Tenant, "the tenant", false)
	nameFlag(cmd, "project", &q.ProjectID, "the project's id")
	nameFlag(cmd, "file", &q.FileID, "the file's id")
	nameFlag(cmd, "bucket", &q.Bucket, "the key's bucket, if several are configured")
	nameFlag(cmd, "key", &q.Key, `a key, or a prefix that ends in "/"`)
	cmd.Flags().BoolVar(&q.Verify, "verify", false, "ask storage what is there now, versions included")
	cmd.RunE = a.operated(config.NeedBuckets, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		x, err := operator.Reports().Explain(ctx, q)
		if errors.Is(err, handlers.ErrQuestion) {
			return misuse(err)
		} else if err != nil {
			return err
		}
		switch err := report(a, x, func(w io.Writer) { printExplanation(w, x) }); {
		case err != nil:
			return err
		case x.Unanswered():
			return errors.New(`storage could not be asked about everything; see "reaper doctor"`)
		case x.Verdict == handlers.Unknown && len(x.Stories)+len(x.DeadLetters) == 0 && !q.Verify:
			return errors.New("nothing is known of it; check the spelling")
		}
		return nil
	})
	return cmd
}

func printExplanation(w io.Writer, x handlers.Explanation) {
	fmt.Fprintf(w, "%s, as of %s\n%s\n", escape(x.Title()), when(x.At), escape(x.Summary))
	if x.Stored != nil {
		fmt.Fprintln(w, "In storage now:", escape(x.Stored.String()))
	}
	for _, s := range x.Stories {
		printStory(w, s)
	}
	if x.Whole != nil {
		printWhole(w, x.Whole)
	}
	if len(x.DeadLetters) > 0 {
		fmt.Fprintln(w, "\nDead letters")
		printLetters(w, x.DeadLetters)
	}
	if len(x.Notes) > 0 {
		fmt.Fprintln(w)
	}
	for _, note := range x.Notes {
		fmt.Fprintln(w, "Note:", escape(note))
	}
	if len(x.Steps) > 0 {
		fmt.Fprintln(w, "\nFurther steps")
	}
	printSteps(w, x.Steps)
}

// line writes an indented line of a table, in which an empty cell stays empty.
func line(w io.Writer, cells ...string) {
	for _, cell := range cells {
		fmt.Fprint(w, "\t", escape(cell))
	}
	fmt.Fprintln(w)
}

func printStory(w io.Writer, s handlers.Story) {
	fmt.Fprintf(w, "\nTimeline of %s (%s)\n", escape(s.Title()), s.State())
	for _, m := range s.Timeline {
		line(w, when(m.At), m.What, m.Detail)
	}
	if len(s.Artifacts) > 0 {
		fmt.Fprintln(w, "Artifacts")
	}
	for _, f := range s.Artifacts {
		cells := []string{f.Bucket + "/" + f.Key, f.RoleName(), f.Tag()}
		if f.Stored != nil {
			cells = append(cells, "in storage: "+f.Stored.String())
		}
		line(w, append(cells, f.Note())...)
	}
	if len(s.Guards) > 0 {
		fmt.Fprintln(w, "Held by")
	}
	for _, g := range s.Guards {
		until := "no known end"
		if !g.Until.IsZero() {
			until = "until " + when(g.Until)
		}
		line(w, g.Reason, until, g.Detail)
	}
	fmt.Fprintln(w, "Next:", escape(s.Next))
	printSteps(w, s.Steps)
}

// printSteps gives each command a line of its own, so that it can be copied.
func printSteps(w io.Writer, steps []handlers.Step) {
	for _, step := range steps {
		fmt.Fprintf(w, "  %s:\n    %s\n", escape(step.Text), step.Command)
	}
}

func printWhole(w io.Writer, t *handlers.Whole) {
	if len(t.Census) > 0 {
		fmt.Fprintln(w, "\nKIND\tSTATUS\tCOUNT\tLEFT SOMETHING\tLAST PURGE")
	}
	for _, c := range t.Census {
		row(w, string(c.Kind), string(c.Status), fmt.Sprint(c.Count), fmt.Sprint(c.Remains), when(c.LastPurge))
	}
	fmt.Fprintf(w, "\nQuota: %s used, %s of it awaiting a purge; %s reserved.\n\n",
		size(t.Usage.Used), size(t.Usage.Trashed), size(t.Usage.Reserved))
	printTallies(w, t.Waiting)
	if len(t.Holds) > 0 {
		fmt.Fprintln(w)
		printHolds(w, t.Holds)
	}
	if len(t.Buckets) > 0 {
		fmt.Fprintln(w, "\nBUCKET\tLOOKED AT\tIN STORAGE NOW")
	}
	for _, b := range t.Buckets {
		looked := "all of " + b.Namespace
		if b.Shared {
			looked = "the keys that events named"
		}
		row(w, b.Bucket, looked, b.Stored.String())
	}
	if len(t.NotGone) > 0 {
		fmt.Fprintln(w, "\nNOT GONE\tSTATUS\tWHY\tNEXT")
	}
	for _, s := range t.NotGone {
		row(w, s.Title(), s.State(), s.Why(), s.Next)
	}
	var steps []handlers.Step
	for _, s := range t.NotGone {
		for _, step := range s.Steps {
			if !slices.ContainsFunc(steps, step.Equal) {
				steps = append(steps, step)
			}
		}
	}
	printSteps(w, steps)
}
