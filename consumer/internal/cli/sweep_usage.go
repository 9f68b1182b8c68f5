package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/handlers"
)

// writeUsage says how much of what an orphan sweep listed nothing uses.
func writeUsage(w io.Writer, r handlers.SweepResult) {
	usage := r.Usage
	unused, listed := usage.Unused, usage.Listed
	verdict := "Unused"
	if r.Refused != "" {
		verdict = "Seemingly unused"
	}
	fmt.Fprintf(w, "%s in %s: %d of %s (%s), %s of %s (%s).\n", verdict, escape(r.Bucket+"/"+r.Prefix),
		unused.Objects, english.Plural(listed.Objects, "object", ""), percentOf(int64(unused.Objects), int64(listed.Objects)),
		size(unused.Bytes), size(listed.Bytes), percentOf(unused.Bytes, listed.Bytes))
	if young := unused.TooYoung; young.Objects > 0 {
		fmt.Fprintf(w, "Of those, too young to be candidates: %d (%s). Their rows or events may still come.\n",
			young.Objects, size(young.Bytes))
	}
	if named := usage.HaveCleanup; named.Objects > 0 {
		fmt.Fprintf(w, "Left to open cleanups, which keep any that is in use: %d (%s). \"reaper list\" shows them.\n",
			named.Objects, size(named.Bytes))
	}
	if unused.Objects == 0 {
		return
	}
	folderRow := func(name string, u handlers.Unused) {
		row(w, name, fmt.Sprint(u.Objects), size(u.Bytes), percentOf(u.Bytes, listed.Bytes),
			fmt.Sprint(u.TooYoung.Objects), fmt.Sprint(u.Objects-u.TooYoung.Objects))
	}
	fmt.Fprintln(w, "\nFOLDER\tUNUSED\tSIZE\tOF LISTED\tTOO YOUNG\tCANDIDATES")
	folders := slices.Clone(usage.Folders)
	slices.SortStableFunc(folders, func(a, b handlers.UnusedFolder) int { return cmp.Compare(b.Bytes, a.Bytes) })
	for _, f := range folders {
		folderRow(cmp.Or(f.Folder, "(top)"), f.Unused)
	}
	if usage.OtherFolders.Objects > 0 {
		folderRow("(others)", usage.OtherFolders)
	}
}

func percentOf(part, whole int64) string {
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(whole, 1)))
}

// writeScope names the settings that kept the sweep from the whole bucket.
func writeScope(w io.Writer, r handlers.SweepResult) {
	if len(r.Include) > 0 {
		fmt.Fprintf(w, "sweep.include limits this to %s\n", escape(strings.Join(r.Include, ", ")))
	}
	if len(r.Exclude) > 0 {
		fmt.Fprintf(w, "sweep.exclude leaves out %s\n", escape(strings.Join(r.Exclude, ", ")))
	}
}
