package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
)

// DefaultMaxShare is the part of a listing that may be orphans before a sweep is refused.
const DefaultMaxShare = 0.1

// Sweep is a bucket's schedule and scope for both sweeps. An Every of zero is no schedule.
type Sweep struct {
	Every    time.Duration `key:"every"`
	Apply    bool          `key:"apply"`
	MaxShare float64       `key:"max_share"`
	Include  []string      `key:"include"`
	Exclude  []string      `key:"exclude"`
}

// IsShare is false for NaN too, which no comparison would ever exceed.
func IsShare(share float64) bool { return share > 0 && share <= 1 }

func (l *loader) validateSweep(at string, s Sweep) {
	l.validateScope(at+".include", s.Include)
	l.validateScope(at+".exclude", s.Exclude)
	if s.Every == 0 {
		l.check(at+".apply", !s.Apply, "needs sweep.every, such as 1d")
		return
	}
	l.atLeast(at+".every", s.Every, time.Second, ", or 0s for no schedule")
	l.check(at+".max_share", IsShare(s.MaxShare),
		fmt.Sprintf("is %g but must be above 0 and at most 1, such as 0.25", s.MaxShare))
}

// validateScope refuses entries that would silently match nothing.
func (l *loader) validateScope(at string, entries []string) {
	for _, entry := range entries {
		if err := events.CheckKey(entry); err != nil {
			l.check(at, false, "has an entry that is no folder or key: "+err.Error())
		}
		l.check(at, !strings.Contains(entry, "*"),
			fmt.Sprintf("has %q, but takes no patterns; write a folder, such as cache/, or a whole key", entry))
	}
}
