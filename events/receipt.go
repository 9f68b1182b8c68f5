package events

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// ReceiptPrefix starts the subject of every receipt.
const ReceiptPrefix = "reaper.done."

// The types of receipt.
const (
	ReceiptFileSoftDeleted    = "file.soft_deleted"
	ReceiptFileRestored       = "file.restored"
	ReceiptFileRestoreRefused = "file.restore_refused"
	ReceiptFilePurged         = "file.purged"
	ReceiptUploadCleaned      = "upload.cleaned"
	ReceiptTranscodeCleaned   = "transcode.cleaned"
	ReceiptObjectPurged       = "object.purged"
	ReceiptProjectPurged      = "project.purged"
	ReceiptTenantPurged       = "tenant.purged"
	ReceiptCleanupAbandoned   = "cleanup.abandoned"
)

// Receipt is Reaper's report of something that it did. It travels as a
// structured CloudEvent, at least once, and always with the same ID.
type Receipt struct {
	ID string
	// Type is one of the Receipt constants, without [ReceiptPrefix].
	Type string
	Time time.Time
	Data ReceiptData
}

// ReceiptData holds the fields that fit the receipt's type.
type ReceiptData struct {
	TenantID  string `json:"tenant_id,omitzero"`
	ProjectID string `json:"project_id,omitzero"`
	FileID    string `json:"file_id,omitzero"`
	UploadID  string `json:"upload_id,omitzero"`
	AttemptID string `json:"attempt_id,omitzero"`
	Bucket    string `json:"bucket,omitzero"`
	Key       string `json:"key,omitzero"`
	// EventID is the id of the event that led to the receipt.
	EventID       string    `json:"event_id,omitzero"`
	Reason        string    `json:"reason,omitzero"`
	PurgeAfter    time.Time `json:"purge_after,omitzero"`
	RevokedShares *int      `json:"revoked_shares,omitzero"`
	// SizeBytes is the size that the application declared.
	SizeBytes *int64 `json:"size_bytes,omitzero"`
	// Outcome is nil unless the receipt reports a finished cleanup.
	*Outcome
}

// Outcome is what a finished cleanup did.
type Outcome struct {
	// Cleanup tells apart the cleanups of one file, upload or object.
	Cleanup   string    `json:"cleanup"`
	StartedAt time.Time `json:"started_at"`
	// ReleasedBytes is the quota that was given back.
	ReleasedBytes  int64 `json:"released_bytes"`
	ObjectsDeleted int64 `json:"objects_deleted"`
	// BytesDeleted counts only bytes that storage was seen to hold.
	BytesDeleted int64 `json:"bytes_deleted"`
	// Kept lists what was spared. It may be cut short; KeptCount is not.
	Kept      []Kept `json:"kept"`
	KeptCount int    `json:"kept_count"`
	// Recoverable is true whenever a version or an object remains, or may.
	Recoverable bool `json:"recoverable"`
	// FilesPurged and TotalObjectsDeleted are set for a project or tenant, and count what was purged in
	// it since its deletion. The total has ObjectsDeleted in it, and what those other receipts counted.
	FilesPurged         *int64 `json:"files_purged,omitzero"`
	TotalObjectsDeleted *int64 `json:"total_objects_deleted,omitzero"`
}

// Kept is an object, or with Prefix a folder, that a guard spared.
type Kept struct {
	Bucket string `json:"bucket"`
	Key    string `json:"key"`
	Reason string `json:"reason"`
	Prefix bool   `json:"prefix,omitzero"`
}

// Subject returns the NATS subject of the receipt.
func (r Receipt) Subject() string { return ReceiptPrefix + r.Type }

type receiptEnvelope struct {
	SpecVersion     string      `json:"specversion"`
	ID              string      `json:"id"`
	Source          string      `json:"source"`
	Type            string      `json:"type"`
	Time            time.Time   `json:"time,omitzero"`
	DataContentType string      `json:"datacontenttype"`
	Data            ReceiptData `json:"data"`
}

// MarshalJSON writes a structured CloudEvent whose type is the subject.
func (r Receipt) MarshalJSON() ([]byte, error) {
	if r.Data.Outcome != nil && r.Data.Kept == nil {
		// Readers loop over kept, so it is [] and never null.
		outcome := *r.Data.Outcome
		outcome.Kept = []Kept{}
		r.Data.Outcome = &outcome
	}
	return json.Marshal(receiptEnvelope{
		SpecVersion: "1.0", ID: r.ID, Source: "reaper", Type: r.Subject(),
		Time: r.Time.UTC(), DataContentType: "application/json", Data: r.Data,
	})
}

// UnmarshalJSON reads what [DecodeReceipt] does.
func (r *Receipt) UnmarshalJSON(body []byte) (err error) {
	*r, err = DecodeReceipt(body)
	return err
}

// DecodeReceipt reads the body of a message on a receipt's subject. It accepts
// the types and fields that a later Reaper may add.
func DecodeReceipt(body []byte) (Receipt, error) {
	var envelope receiptEnvelope
	if err := json.Unmarshal(body, &envelope); err != nil {
		return Receipt{}, fmt.Errorf("read receipt: %w", err)
	}
	name, ok := strings.CutPrefix(envelope.Type, ReceiptPrefix)
	if !ok || name == "" {
		return Receipt{}, refuse("type", "%s is not a receipt's, which is %q and a name", quote(envelope.Type), ReceiptPrefix)
	}
	if envelope.ID == "" {
		return Receipt{}, missing("id")
	}
	return Receipt{ID: envelope.ID, Type: name, Time: envelope.Time, Data: envelope.Data}, nil
}
