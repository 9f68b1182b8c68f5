package guard

import (
	"time"

	"github.com/reaper/reaper/store"
)

// NoteUse records that the application used some of a cleanup's keys after its
// deadline. Snapshots until then can name them, so they must wait for a later one.
func NoteUse(c *store.Cleanup, used []store.Place) {
	if len(used) == 0 {
		return
	}
	if c.Plan.Pass == store.Leftover {
		c.Progress.InUse = true
		return
	}
	known := make(map[store.Place]bool, len(c.Progress.Used))
	for _, p := range c.Progress.Used {
		known[p] = true
	}
	for _, p := range used {
		if !known[p] {
			known[p] = true
			c.Progress.Used = append(c.Progress.Used, p)
		}
	}
}

// FollowUse moves a leftover's deadline for as long as a pin or query names its
// keys, and once more when that has ended: every snapshot until then can name them.
func FollowUse(c *store.Cleanup, e *Evidence, now time.Time) {
	if c.Plan.Pass != store.Leftover {
		return
	}
	inUse := e.Referrer().InUse()
	if c.Progress.InUse || inUse {
		c.Deadline = now
		c.Progress.InUse = inUse || e.Err != nil
	}
}
