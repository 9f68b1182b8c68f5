package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/events"
)

// period is the range that --since and --until give. An end that is not given is zero.
type period struct{ since, until time.Time }

func (p *period) addFlags(cmd *cobra.Command, of string) {
	now := time.Now()
	into := func(t *time.Time) func(string) error {
		return func(value string) (err error) {
			*t, err = parseMoment(value, now)
			return err
		}
	}
	cmd.Flags().Func("since", "from this `"+of+"`: RFC 3339, or how long ago, such as 90m or 7d", into(&p.since))
	cmd.Flags().Func("until", "up to this `"+of+"`, in the same forms (default now)", into(&p.until))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case p.since.After(now):
			return fmt.Errorf("--since %s is in the future; check its zone", when(p.since))
		case !p.until.IsZero() && p.until.Before(p.since):
			return fmt.Errorf("--until %s is before --since %s; swap them", when(p.until), when(p.since))
		}
		return nil
	}
}

// parseMoment never guesses a zone: an hour's error takes back the wrong deletions.
func parseMoment(value string, now time.Time) (time.Time, error) {
	if ago, err := events.ParseDuration(value); err == nil {
		return now.Add(-ago), nil
	}
	if t, err := time.Parse(time.RFC3339, value); err == nil {
		if t.Before(time.Unix(0, 0)) {
			return time.Time{}, errors.New("it is before 1970; write 1970-01-01T00:00:00Z to mean the beginning")
		}
		return t, nil
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02T15:04",
		"2006-01-02 15:04"} {
		if t, err := time.Parse(layout, value); err == nil {
			return time.Time{}, fmt.Errorf("it has no zone; write %s if you mean UTC", t.Format(time.RFC3339Nano))
		}
	}
	return time.Time{},
		errors.New("give a time such as 2026-01-02T15:04:05Z, or how long ago with a unit, such as 90m or 7d")
}
