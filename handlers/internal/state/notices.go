package state

import (
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// Why a restore is refused.
const (
	refusedEarly = "before_deletion"
	refusedLate  = "purge_started"
	// refusedScope follows "project" or "tenant".
	refusedScope = "_deleted"
)

// Notice is a turn in an item's story that calls for one receipt.
type Notice struct {
	Action string
	Cause  *store.Fact
	Reason string
	Size   *int64
	// Plan is set if the notice is about one cleanup, which need not be a file's.
	Plan *store.Plan
	// Keys identify the notice. It has been told if any of them has, since an
	// earlier deletion of the same spell may arrive after a later one.
	Keys []string
}

func notice(action string, cause *store.Fact, reason string) Notice {
	return Notice{Action: action, Cause: cause, Reason: reason, Keys: []string{action + ":" + cause.Hash}}
}

// notices tells a life as spells of being deleted, so that the receipts are the
// same whether a restore was applied before or after its deletion.
func notices(l life, r reading) []Notice {
	var all []Notice
	if l.purge != nil {
		for _, f := range l.late {
			if f.Subject == events.SubjectFileRestored {
				all = append(all, notice(events.ReceiptFileRestoreRefused, f, refusedLate))
			}
		}
		return all
	}
	for rest := r.spans; len(rest) > 0; {
		spell := notice(events.ReceiptFileSoftDeleted, rest[0].deletion, "")
		spell.Size = r.plan.Size
		end := rest[0].end
		for rest = rest[1:]; len(rest) > 0 && (end == nil || !rest[0].deletion.Time().After(end.Time())); rest = rest[1:] {
			spell.Keys = append(spell.Keys, notice(spell.Action, rest[0].deletion, "").Keys...)
			if next := rest[0].end; end != nil && (next == nil || next.Time().After(end.Time())) {
				end = next
			}
		}
		all = append(all, spell)
		if end != nil {
			all = append(all, notice(events.ReceiptFileRestored, end, ""))
		}
	}
	ends := map[time.Time]bool{}
	for _, s := range r.spans {
		if s.end != nil {
			ends[s.end.Time().UTC()] = true
		}
	}
	around := byDeletionTime(slices.Clone(r.scopeSpans))
	// longest is the scope's deletion that lasts longest, of those that came before the restore.
	var longest *span
	for _, f := range withSubject(l.facts, events.SubjectFileRestored) {
		for ; len(around) > 0 && !around[0].deletion.Time().After(f.Time()); around = around[1:] {
			if longest == nil || longest.end != nil && around[0].standsAt(longest.end.Time()) {
				longest = &around[0]
			}
		}
		switch {
		case longest != nil && longest.standsAt(f.Time()):
			all = append(all, notice(events.ReceiptFileRestoreRefused, f, string(scopeKind(longest.deletion))+refusedScope))
		case r.deletion != nil && !ends[f.Time().UTC()] && f.Time().Before(r.deletion.Time()):
			all = append(all, notice(events.ReceiptFileRestoreRefused, f, refusedEarly))
		}
	}
	return all
}

// standsAt reports whether a deletion had not been taken back by a time.
func (s span) standsAt(at time.Time) bool { return s.end == nil || s.end.Time().After(at) }
