package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/consumer/internal/discover"
	"github.com/reaper/reaper/events"
)

const missedColumnWarning = `This comes from samples. Check that every column that holds keys is listed:
a missed column makes live objects look like orphans, and a sweep would delete them.
A column that has no keys yet cannot be found.`

func (a *app) discoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discover",
		Short: "Find the columns that hold keys, and print a configuration for them",
		Long: `Samples each bucket and the text columns of database.references_url, or else database.url. It prints
the section buckets to standard output, and its evidence to standard error. It only reads.

Exits 3 if it found no column, or could not read one.`,
		Example: "  reaper discover --buckets media > reaper.yaml",
		Args:    cobra.NoArgs,
	}
	options := discover.Options{Timeout: 2 * time.Minute}
	const usage = "the longest `duration` to spend reading tables (default 2m)"
	cmd.Flags().Func("timeout", usage, func(value string) (err error) {
		options.Timeout, err = events.ParseDuration(value)
		if err == nil && options.Timeout < time.Millisecond {
			return errors.New("give at least 1ms")
		}
		return err
	})
	cmd.RunE = a.operated(config.NeedBuckets, func(ctx context.Context, operator *consumer.Operator, _ []string) error {
		bar := stepBar{out: a.stderr}
		if isTerminal(a.stderr) {
			options.Progress = bar.show
		}
		result, err := operator.Discover(ctx, options)
		bar.clear()
		if err != nil {
			return err
		}
		return a.reportDiscovery(result)
	})
	return cmd
}

func (a *app) reportDiscovery(result discover.Result) error {
	buckets := slices.Clone(a.cfg.Buckets)
	for i := range buckets {
		buckets[i] = result.Buckets[i].Merge(buckets[i])
	}
	section, variables, err := config.BucketsYAML(buckets)
	if err != nil {
		return err
	}
	var notes []string
	for _, skipped := range result.Skipped {
		notes = append(notes, "Could not read "+escape(skipped))
	}
	for _, table := range result.Partial {
		notes = append(notes,
			fmt.Sprintf("Searched only %s rows of %s.", humanize.Comma(discover.SearchedRows), escape(table)))
	}
	if len(variables) > 0 {
		notes = append(notes, "Secrets are left out. Give them as "+strings.Join(variables, ", ")+".")
	}
	notes = append(notes, "WARNING: "+missedColumnWarning)
	for _, p := range result.Buckets {
		writeEvidence(a.stderr, p)
	}
	text := strings.Join(notes, "\n")
	fmt.Fprintln(a.stderr, text)

	yaml := "# Written by \"reaper discover\".\n# " + strings.ReplaceAll(text, "\n", "\n# ") + "\n" + section
	if a.json {
		err = writeJSON(a.stdout, struct {
			discover.Result
			YAML string `json:"yaml"`
		}{result, yaml})
	} else {
		_, err = io.WriteString(a.stdout, yaml)
	}
	switch {
	case err != nil:
		return err
	case len(result.Skipped) > 0:
		return exitError{errors.New("part of the database was not read, so a column may be missing"), exitRefused}
	case !slices.ContainsFunc(result.Buckets, func(p discover.Proposal) bool { return len(p.Tables) > 0 }):
		return exitError{errors.New("found no column that holds keys; check the database and the bucket"), exitRefused}
	}
	return nil
}

// shownFolders is how many unexplained folders are listed without --json.
const shownFolders = 20

func writeEvidence(w io.Writer, p discover.Proposal) {
	extent := "a sample of"
	if p.Complete {
		extent = "all"
	}
	fmt.Fprintf(w, "Bucket %s, from %s %s:\n", p.Bucket, extent, english.Plural(p.Sampled, "object", ""))
	share := func(count int, what string) {
		fmt.Fprintf(w, "  %5.1f%%  %6d  %s\n", 100*float64(count)/float64(max(1, p.Sampled)), count, escape(what))
	}
	for _, e := range p.Tables {
		share(e.Explains, e.Name+"."+e.Column)
	}
	for _, folder := range p.Unexplained[:min(len(p.Unexplained), shownFolders)] {
		outcome := "a sweep may take them for orphans"
		if folder.Excluded {
			outcome = "excluded from sweeps"
		}
		share(folder.Objects, fmt.Sprintf("nothing explains these in %s: %s", cmp.Or(folder.Name, "no folder"), outcome))
	}
	if more := len(p.Unexplained) - shownFolders; more > 0 {
		fmt.Fprintf(w, "  --json lists %s that nothing explains.\n", english.Plural(more, "more folder", ""))
	}
	for _, warning := range p.Warnings {
		fmt.Fprintf(w, "  Note: %s.\n", escape(warning))
	}
	if !p.Complete {
		fmt.Fprintln(w, "  Note: the sample may lack a folder. Read a sweep's dry run before you apply one.")
	}
	fmt.Fprintln(w)
}

// stepBar draws one progress bar for each step in turn.
type stepBar struct {
	out  io.Writer
	step string
	bar  *progressbar.ProgressBar
}

func (s *stepBar) show(step string, done, total int) {
	if step != s.step {
		s.clear()
		s.step = step
		s.bar = progressbar.NewOptions(cmp.Or(total, -1), progressbar.OptionSetWriter(s.out),
			progressbar.OptionSetDescription(step), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionThrottle(100*time.Millisecond))
	}
	// A bar that cannot be drawn is no reason to stop.
	_ = s.bar.Set(done)
}

func (s *stepBar) clear() {
	if s.bar != nil {
		_ = s.bar.Finish()
	}
}
