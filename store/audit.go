package store

import (
	"context"

	"github.com/reaper/reaper/events"
)

// Entry is one row of the audit log.
type Entry struct {
	Action  string `json:"action"`
	Tenant  string `json:"tenant_id"`
	EventID string `json:"event_id,omitempty"`
	Detail  Detail `json:"detail"`
}

// Data is a receipt's data without its methods, so that it can be embedded.
type Data events.ReceiptData

// Detail is a receipt's data, with what only the audit log has.
type Detail struct {
	Data
	// Status is the item's status once the transaction has committed.
	Status     Status `json:"status,omitempty"`
	ShareID    string `json:"share_id,omitempty"`
	HoldID     string `json:"hold_id,omitempty"`
	SnapshotID string `json:"snapshot_id,omitempty"`
	DeadLetter int64  `json:"dead_letter,omitempty"`
}

var auditFields = columns[Entry]{
	textColumn("action", func(e Entry) string { return e.Action }),
	textColumn("tenant_id", func(e Entry) string { return e.Tenant }),
	optionalColumn("event_id", func(e Entry) string { return e.EventID }),
	jsonColumn("detail", sqlJSONB, func(e Entry) *Detail { return &e.Detail }),
}

// Audit appends entries to the log, in order. They share one reading of the clock,
// so the three indexes that end in the time store their keys once for all of them.
func (tx *Tx) Audit(ctx context.Context, entries []Entry) error {
	return auditFields.write(ctx, tx.Reader, `INSERT INTO reaper.audit (at, `+auditFields.names()+`)
		SELECT (SELECT clock_timestamp()), * FROM `+auditFields.rows(), entries)
}
