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
		postpone(c, now)
		c.Progress.InUse = inUse || e.Err != nil
	}
	if !c.Claimed() && e.Err == nil {
		beginUnusedGrace(c, e, now)
	}
}

// beginUnusedGrace gives a kept key the grace of its bucket's tables, from when it
// is first found unused. No trigger may have seen its last row go.
func beginUnusedGrace(c *store.Cleanup, e *Evidence, now time.Time) {
	var unused store.IndexSet
	for _, s := range e.Sightings {
		if s.UnusedGrace == 0 || !s.Deletable() || e.Referrers[s.Place].Any() {
			continue
		}
		unused.Add(s.Index)
		if !c.Progress.Unused.Has(s.Index) {
			postpone(c, now.Add(s.UnusedGrace))
		}
	}
	c.Progress.Unused = unused
}

// owedGrace reports whether a key was still in use when its leftover was claimed, and so has had no grace.
func owedGrace(c *store.Cleanup, s Sighting) bool {
	isClaimedLeftover := c.Plan.Pass == store.Leftover && c.Claimed()
	return isClaimedLeftover && s.UnusedGrace > 0 && s.Deletable() && !c.Progress.Unused.Has(s.Index)
}

func postpone(c *store.Cleanup, until time.Time) {
	if until.After(c.Deadline) {
		c.Deadline = until
	}
}
