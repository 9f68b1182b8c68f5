package report

import (
	"context"
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// PurgeReceipts are the receipts, and audit actions, of finished cleanups.
var PurgeReceipts = []string{events.ReceiptFilePurged, events.ReceiptUploadCleaned, events.ReceiptTranscodeCleaned,
	events.ReceiptObjectPurged, events.ReceiptProjectPurged, events.ReceiptTenantPurged}

// Activity counts cleanups by day of UTC. Purged ends with today, and Due starts with it.
type Activity struct {
	Purged []store.Day
	// Due counts those whose grace ends. Another guard may hold them then.
	Due []store.Day
}

// Activity covers so many days in each direction.
func (r *Reporter) Activity(ctx context.Context, days int) (a Activity, err error) {
	if a.Purged, err = r.DB.AuditedByDay(ctx, PurgeReceipts, days); err == nil {
		a.Due, err = r.DB.DueByDay(ctx, guard.Grace, days)
	}
	return a, err
}

// Actions lists what the audit log's column action can hold.
func Actions() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(events.Subjects(), PurgeReceipts, []string{
		events.ReceiptFileSoftDeleted, events.ReceiptFileRestoreRefused, state.SweptObject, state.SweptUpload,
		"dead_letter." + store.Retried, "dead_letter." + store.Discarded,
		ActionPaused, ActionResumed, ActionApproved, ActionGapResolved, ActionGapForced}))))
}

// What an operator's commands write in the audit log.
const (
	ActionPaused      = "purge.paused"
	ActionResumed     = "purge.resumed"
	ActionApproved    = "purge.approved"
	ActionGapResolved = "history_gap.resolved"
	ActionGapForced   = "history_gap.forced"
)
