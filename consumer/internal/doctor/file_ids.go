package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/store"
)

const (
	// sampledItems is how many of the oldest items are looked at, and how many of the newest.
	sampledItems = 2500
	// maxExamples is how many files a warning names.
	maxExamples = 3
)

// keySample is the files with several keys, among those that were looked at.
type keySample struct {
	several []store.FileKeys
	looked  int
}

// fileIDs warns of files with several keys, which is how two tables that share ids look to Reaper.
func (d Deployment) fileIDs(ctx context.Context, n *notes) {
	sample, err := ask(ctx, d.Timeout, func(ctx context.Context) (s keySample, err error) {
		s.several, s.looked, err = d.DB.FilesWithSeveralKeys(ctx, sampledItems)
		return s, err
	})
	if err != nil {
		n.warn("file_ids", fmt.Sprintf("Cannot tell whether files have several keys: %v.", err),
			"Try again with a longer --timeout.")
		return
	}
	looked := english.Plural(sample.looked, "file", "")
	if len(sample.several) == 0 {
		n.ok("file_ids", fmt.Sprintf("In a sample of %s, none has several keys.", looked))
		return
	}
	var examples []string
	for _, f := range sample.several[:min(len(sample.several), maxExamples)] {
		examples = append(examples,
			fmt.Sprintf("file %q of tenant %q has %q and %q", f.FileID, f.Tenant, f.Keys[0].Key, f.Keys[1].Key))
	}
	n.warn("file_ids",
		fmt.Sprintf("In a sample of %s, %d had several keys, so two tables may be sharing ids: %s.",
			looked, len(sample.several), strings.Join(examples, "; ")),
		`A file_id must be unique within its tenant, across tables: put the table's name in it, as in "avatars:7". `+
			"If these keys are versions or moves of one file, nothing is wrong.")
}
