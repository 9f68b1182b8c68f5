package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// selectorFlags adds the flags that choose among what is already deleted.
func selectorFlags(cmd *cobra.Command, s *store.Selector) {
	tenantFlag(cmd, &s.Tenant, "only this `tenant`; ids need it where a namespace has {tenant}", false)
	nameFlag(cmd, "project", &s.ProjectID, "only this `project` and its files")
	nameFlag(cmd, "file", &s.FileID, "only the file with this `id`")
	nameFlag(cmd, "hold", &s.HoldID, "only what waits for the hold with this `id`")
	nameFlag(cmd, "bucket", &s.Bucket, "only what has an object in this `bucket`")
	nameFlag(cmd, "key", &s.Key, "only what would delete this `key`; needs --bucket if there are several")
	nameFlag(cmd, "reason", &s.Reason, "only this `reason`, as \"reaper status\" names it")
	offer(cmd, "reason", handlers.ListReasons()...)
	now := time.Now()
	cmd.Flags().Func("due-before", "only deadlines before this `time`: RFC 3339, now, 2d (ago) or +2d (from now)",
		func(value string) (err error) {
			s.DueBefore, err = parseDeadline(value, now)
			return err
		})
}

// parseDeadline is parseMoment for a time that may lie ahead.
func parseDeadline(value string, now time.Time) (time.Time, error) {
	if value == "now" {
		return now, nil
	}
	if ahead, ok := strings.CutPrefix(value, "+"); ok {
		d, err := events.ParseDuration(ahead)
		return now.Add(d), err
	}
	return parseMoment(value, now)
}

// selectorMisuse gives a bad selector the exit code for wrong usage, and leaves other errors as they are.
func selectorMisuse(err error) error {
	if _, ok := errors.AsType[handlers.SelectorError](err); ok {
		return misuse(err)
	}
	return err
}
