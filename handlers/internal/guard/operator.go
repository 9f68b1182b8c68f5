package guard

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// The wakes that an operator's commands fire.
const (
	WakeGap = "gap"
	// WakeApproval is followed by the name of the Progress field that an approval sets.
	WakeApproval = WakeSettings + "approval/"
)

// WakePause is woken when a tenant, or events.AllTenants, is resumed.
func WakePause(tenant string) string { return "pause/" + tenant }

// WakeDeadLetter is woken when a dead letter is resolved.
func WakeDeadLetter(id int64) string { return "dead/" + strconv.FormatInt(id, 10) }

func historyGap(c Case) *Wait {
	if len(c.Gaps) == 0 {
		return nil
	}
	return &Wait{Reason: HistoryGap, Detail: c.Gaps[0].Cause + "; run `reaper replay`, then `reaper resume`",
		Wake: WakeGap}
}

func pausedByOperator(c Case) *Wait {
	for _, tenant := range []string{events.AllTenants, c.Cleanup.Tenant} {
		if slices.Contains(c.Pauses, tenant) {
			return &Wait{Reason: Paused, Detail: fmt.Sprintf("an operator paused tenant %q", tenant),
				Wake: WakePause(tenant)}
		}
	}
	return nil
}

// KeepingSubjects are the events that, while unreadable, block the file or tenant they are about.
var KeepingSubjects = []string{events.SubjectFileRestored, events.SubjectProjectRestored, events.SubjectTenantRestored,
	events.SubjectHoldPlaced, events.SubjectSnapshotTaken, events.SubjectSnapshotRestored, events.SubjectDeletionsUndone,
	events.SubjectObjectRestored}

// unreadableEvent waits for a dead letter that may have been a reason to keep.
func unreadableEvent(c Case) *Wait {
	if len(c.Blockers) == 0 {
		return nil
	}
	names := c.Cleanup.Plan.Overlapping()
	for _, b := range c.Blockers {
		if blocks(b, c.Cleanup, names) {
			return &Wait{
				Reason:  UnreadableEvent,
				Detail:  fmt.Sprintf("dead letter %d was a %s; retry or discard it", b.ID, b.Subject),
				Until:   c.Now.Add(backoff(c.Cleanup, 24*time.Hour) + time.Minute),
				Wake:    WakeDeadLetter(b.ID),
				Backoff: true,
			}
		}
	}
	return nil
}

// blocks reports whether a dead letter may be about a cleanup, whose places overlap these names.
func blocks(b store.Blocker, c *store.Cleanup, names []int64) bool {
	plan := &c.Plan
	sameTenant := b.Tenant == "" || b.Tenant == c.Tenant
	switch {
	case b.ItemID != 0:
		return b.ItemID == c.ItemID
	case b.Name != 0:
		// A file's own unreadable deletion does not block it, so a corrected event is enough.
		own := sameTenant && b.FileID != "" && b.FileID == plan.FileID
		return !own && slices.Contains(names, b.Name)
	}
	sameFile := b.FileID == "" || plan.IsOfFile(b.FileID) || plan.Kind == store.Tenant
	return plan.Unowned || sameTenant && sameFile
}

// Spends reports whether claiming a cleanup counts against purge.max_files_per_hour.
func Spends(c *store.Cleanup) bool {
	isFileOrObject := c.Plan.Kind == store.File || c.Plan.Kind == store.Object
	return c.Plan.Pass == store.Main && isFileOrObject && !c.Claimed() && !c.Progress.Approved
}

func budgetSpent(c Case) *Wait {
	if c.MaxFilesPerHour == 0 || c.Spent.Files < c.MaxFilesPerHour || !Spends(c.Cleanup) {
		return nil
	}
	return &Wait{Reason: NeedsApproval, Detail: "purge.max_files_per_hour is spent", Until: c.Spent.Eases,
		Wake: WakeApproval + "approved"}
}

func largePrefix(c Case) *Wait {
	if c.Evidence == nil || c.MaxPrefixObjects == 0 || c.Cleanup.Progress.ApprovedSize {
		return nil
	}
	for _, s := range c.Evidence.Sightings {
		if s.Prefix && s.Count > c.MaxPrefixObjects {
			return &Wait{Reason: NeedsApproval, Wake: WakeApproval + "approved_size",
				Detail: fmt.Sprintf("the prefix %q holds more than purge.max_prefix_objects (%d)", s.Key,
					c.MaxPrefixObjects)}
		}
	}
	return nil
}
