package console

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// meanings has a line for each reason in docs/guards.md, and for the two that are no guard's.
var meanings = map[string]string{
	store.Queued:   "Due, and waiting for a free worker.",
	store.InHand:   "Being deleted from storage now.",
	"grace":        "The deadline has not passed, so the deletion can still be taken back.",
	"unregistered": "No event has named the file's own key.",
	"name_reused": "Its id, or its project's or tenant's, was given to something new. " +
		"Restore what was deleted, or delete it again.",
	"intake_behind":    "An event that could keep it, such as a restore or another deletion, may still be unread.",
	"history_gap":      "The database may lack events. Run `reaper replay`, then `reaper resume`.",
	"paused":           "An operator paused purging, or `purge.enabled` is false.",
	"unreadable_event": "A dead letter may have been meant to protect it. Resolve that letter.",
	"hold":             "A hold covers it until `reaper hold release`.",
	"snapshot":         "A backup that is still retained may name it.",
	"cascade":          "The last step for a project or tenant whose files are not all purged.",
	"needs_approval":   "Over a limit on purges. Check it, then run `reaper approve`.",
	"object_lock":      "Storage has locked a version that must be erased.",
	"storage_error":    "The last attempt failed. Reaper keeps trying.",
	"rewritten": "The key was written after its deletion, as when a bucket is copied, " +
		"so the purge kept the object.",
	"abandoned":  "An operator closed the cleanup with no delete. The bytes may still be stored.",
	"referenced": "Something else still names the object, or the query for that failed.",
}

func meaning(reason string) string { return meanings[reason] }

func verdictWord(v handlers.Verdict) string {
	return map[handlers.Verdict]string{
		handlers.Unknown: "Unknown", handlers.Active: "Not deleted", handlers.Waiting: "Not gone yet",
		handlers.Remains: "Not entirely gone", handlers.Unverified: "Not confirmed", handlers.Gone: "Gone",
	}[v]
}

func words(identifier string) string { return strings.ReplaceAll(identifier, "_", " ") }

func size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }

// when writes a time as the reports' own sentences do, and as the commands accept it.
func when(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func relative(t, now time.Time) string { return humanize.RelTime(t, now, "ago", "from now") }
