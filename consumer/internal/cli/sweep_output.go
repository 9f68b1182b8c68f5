package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"

	"github.com/reaper/reaper/handlers"
)

// sweepOutput prints a sweep while it runs, so that no list is ever held in memory.
type sweepOutput struct {
	*app
	noun string
	// list is nil without --list.
	list   *bufio.Writer
	listed int
	bar    *progressbar.ProgressBar
	step   string
}

// newSweepOutput has the request report to the output.
func (a *app) newSweepOutput(noun string, list bool, request *handlers.Sweep) *sweepOutput {
	out := &sweepOutput{app: a, noun: noun}
	if list {
		out.list, request.Found = bufio.NewWriter(a.stdout), out.found
		if a.json {
			fmt.Fprint(out.list, `{"list":[`)
		}
	}
	// A bar would be drawn over a list on the same screen.
	if isTerminal(a.stderr) && (!list || !isTerminal(a.stdout)) {
		request.Progress = out.progress
	}
	return out
}

func (o *sweepOutput) found(f handlers.Finding) error {
	o.listed++
	if !o.json {
		findingRow(o.list, f)
		_, err := o.list.Write(nil) // the writer keeps its first error
		return err
	}
	if o.listed > 1 {
		fmt.Fprint(o.list, ",")
	}
	return writeJSON(o.list, f)
}

func (o *sweepOutput) progress(_ context.Context, p handlers.SweepProgress) error {
	if p.Step != o.step {
		o.clearBar()
		o.step, o.bar = p.Step, progressbar.NewOptions(cmp.Or(p.Total, -1), progressbar.OptionSetWriter(o.stderr),
			progressbar.OptionSetDescription(p.Step), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionThrottle(100*time.Millisecond))
	}
	// A bar that cannot be drawn is no reason to stop.
	_ = o.bar.Set(min(p.Done, cmp.Or(p.Total, p.Done)))
	return nil
}

func (o *sweepOutput) clearBar() {
	if o.bar != nil {
		_ = o.bar.Finish()
	}
}

// abandon leaves a JSON list unclosed, so that no program takes it for the whole.
func (o *sweepOutput) abandon() {
	o.clearBar()
	if o.list != nil {
		_ = o.list.Flush()
	}
}

func (o *sweepOutput) finish(r handlers.SweepResult) error {
	o.clearBar()
	if o.list != nil && o.json {
		// The result's fields go on in the object that the list opened.
		var rest bytes.Buffer
		if err := writeJSON(&rest, r); err != nil {
			return err
		}
		fmt.Fprintf(o.list, "],%s", rest.Bytes()[1:])
		return o.list.Flush()
	}
	if o.list != nil {
		if err := o.list.Flush(); err != nil {
			return err
		}
	}
	return report(o.app, r, func(w io.Writer) { o.summary(w, r) })
}

func (o *sweepOutput) summary(w io.Writer, r handlers.SweepResult) {
	if r.Usage != nil {
		writeUsage(w, r)
		fmt.Fprintln(w)
	} else if r.Candidates > 0 {
		fmt.Fprintln(w, "FOLDER\tCANDIDATES")
		for _, t := range r.Folders {
			row(w, t.Folder, fmt.Sprint(t.Candidates))
		}
		if t := r.OtherFolders; t.Candidates > 0 {
			row(w, "(others)", fmt.Sprint(t.Candidates))
		}
		fmt.Fprintln(w)
	}
	if samples := slices.Concat(r.Sample, r.LeftAlone.Sample, r.Missing.Sample); o.list == nil && len(samples) > 0 {
		for _, f := range samples {
			findingRow(w, f)
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "Listed %s in %s: %s older than %s", english.Plural(r.Scanned, o.noun, ""),
		escape(r.Bucket+"/"+r.Prefix), english.Plural(r.Candidates, "candidate", ""), r.OlderThan)
	if r.Bytes > 0 {
		fmt.Fprintf(w, " (%s)", size(r.Bytes))
	}
	fmt.Fprintf(w, ", %d left alone.\n", r.LeftAlone.Count)
	writeScope(w, r)
	for _, reason := range slices.Sorted(maps.Keys(r.WouldWait)) {
		fmt.Fprintf(w, "%s would wait after the grace period, as %s.\n",
			english.Plural(r.WouldWait[reason], "candidate", ""), reason)
	}
	if r.Missing.Count > 0 {
		fmt.Fprintf(w, "Storage has no object for %s.\n", english.Plural(r.Missing.Count, "active file", ""))
	}
	if !r.DryRun {
		fmt.Fprintf(w, "Created %s, with a grace of %s.\n", english.Plural(r.Recorded, "cleanup", ""), r.Grace)
	} else if r.Candidates > 0 && r.Refused == "" {
		fmt.Fprintln(w, "This was a dry run. --list shows every finding, and --apply creates the cleanups.")
	}
}

func findingRow(w io.Writer, f handlers.Finding) {
	note := cmp.Or(f.FileID, f.UploadID)
	if f.WaitsFor != "" {
		note = strings.TrimSpace(note + " (waits for " + f.WaitsFor + ")")
	}
	row(w, string(f.Kind), f.Key, size(f.Size), when(f.Modified), note)
}
