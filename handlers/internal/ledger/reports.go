package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// report is one row of the audit log and, if it has an id, a receipt as well.
type report struct {
	entry  *Entry
	action string
	id     string
	at     time.Time
	data   events.ReceiptData
}

// receiptID is the same whenever the same thing is reported, also after a replay.
func receiptID(ref store.Ref, key string) string {
	return Digest(ref.Tenant + "\x00" + string(ref.Kind) + "\x00" + ref.Name + "\x00" + key)
}

// ReportPurge writes the audit row and the receipt of a finished cleanup.
func (l *Ledger) ReportPurge(e *Entry, plan store.Plan, data events.ReceiptData) {
	id := receiptID(e.Ref, data.Cleanup+data.StartedAt.Format(time.RFC3339Nano))
	l.reports = append(l.reports, report{e, ReceiptFor(plan), id, l.Now, data})
}

// Audit writes the audit row of a receipt that was issued long ago.
func (l *Ledger) Audit(e *Entry, r events.Receipt) {
	l.reports = append(l.reports, report{entry: e, action: r.Type, at: r.Time, data: r.Data})
}

// announce reports the notices that have not been told, and the new events that led to none.
func (l *Ledger) announce(e *Entry, notices []state.Notice) {
	told := make(map[string]bool, len(e.Record.Told))
	for _, key := range e.Record.Told {
		told[key] = true
	}
	notices = slices.DeleteFunc(notices, func(n state.Notice) bool {
		return slices.ContainsFunc(n.Keys, func(key string) bool { return told[key] })
	})
	causes := make(map[string]bool, len(notices))
	for _, n := range notices {
		causes[n.Cause.Hash] = true
	}
	for _, f := range e.news {
		if !causes[f.Hash] {
			l.reports = append(l.reports, report{entry: e, action: f.Subject, data: events.ReceiptData{
				TenantID: e.Tenant, ProjectID: f.ProjectID, FileID: f.FileID, UploadID: f.UploadID, AttemptID: f.AttemptID,
				EventID: f.EventID, Reason: f.Reason, SizeBytes: f.Size, PurgeAfter: e.PurgeAfter}})
		}
	}
	e.news = nil
	for _, n := range notices {
		data := events.ReceiptData{TenantID: e.Tenant, ProjectID: e.ProjectID, FileID: e.Name, EventID: n.Cause.EventID, Reason: n.Reason}
		if n.Action == events.ReceiptFileSoftDeleted {
			data.PurgeAfter, data.SizeBytes = e.PurgeAfter, n.Size
		}
		if p := n.Plan; p != nil {
			data.FileID, data.UploadID, data.AttemptID, data.SizeBytes = p.FileID, p.UploadID, p.AttemptID, p.Size
			data.Bucket, data.Key = p.CurrentKey().Bucket, p.CurrentKey().Key
		}
		l.reports = append(l.reports, report{e, n.Action, receiptID(e.Ref, n.Keys[0]), n.Cause.Time(), data})
		e.Record.Told, e.changed, e.SameFacts = append(e.Record.Told, n.Keys[0]), true, false
	}
}

func (l *Ledger) saveReports(ctx context.Context) error {
	if err := l.countRevoked(ctx); err != nil {
		return err
	}
	receipts := make([]events.Receipt, 0, len(l.reports))
	audit := make([]store.Entry, len(l.reports))
	for i, r := range l.reports {
		audit[i] = store.Entry{Action: r.action, Tenant: r.entry.Tenant, EventID: r.data.EventID,
			Detail: store.Detail{Data: store.Data(r.data), Status: r.entry.Status}}
		switch r.entry.Kind {
		case store.HoldKind:
			audit[i].Detail.HoldID = r.entry.Name
		case store.SnapshotKind:
			audit[i].Detail.SnapshotID = r.entry.Name
		case store.Object:
			audit[i].Detail.Bucket, audit[i].Detail.Key, _ = strings.Cut(r.entry.Name, "/")
		}
		if r.id != "" {
			receipts = append(receipts, events.Receipt{ID: r.id, Type: r.action, Time: r.at, Data: r.data})
		}
	}
	if err := l.tx.Audit(ctx, audit); err != nil {
		return err
	}
	return l.tx.QueueReceipts(ctx, receipts)
}

// countRevoked tells each soft deletion how many shares were live before it.
func (l *Ledger) countRevoked(ctx context.Context) error {
	var spans []store.ShareSpan
	var deletions []*report
	for i, r := range l.reports {
		if r.action == events.ReceiptFileSoftDeleted {
			spans = append(spans, store.ShareSpan{Tenant: r.entry.Tenant, FileID: r.entry.Name, From: r.entry.before.SharesFrom})
			deletions = append(deletions, &l.reports[i])
		}
	}
	counts, err := l.tx.CountShares(ctx, spans)
	for i := range counts {
		deletions[i].data.RevokedShares = &counts[i]
	}
	return err
}

// Digest is a short, stable name for a text.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}

// ReceiptFor gives each thing one receipt of its own; what follows is object.purged.
func ReceiptFor(p store.Plan) string {
	switch {
	case p.Pass != store.Main:
		return events.ReceiptObjectPurged
	case p.Kind == store.File:
		return events.ReceiptFilePurged
	case p.Kind == store.Project:
		return events.ReceiptProjectPurged
	case p.Kind == store.Tenant:
		return events.ReceiptTenantPurged
	case p.Kind == store.Upload:
		return events.ReceiptUploadCleaned
	case p.Kind == store.Transcode:
		return events.ReceiptTranscodeCleaned
	default:
		return events.ReceiptObjectPurged
	}
}
