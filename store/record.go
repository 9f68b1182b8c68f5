package store

import (
	"time"

	"github.com/reaper/reaper/events"
)

// Record is all that is known of one item. Its JSON is a stored format: fields
// may be added, never renamed. So is its packed form, which must list each of them.
type Record struct {
	Facts []Fact `json:"facts,omitempty"`
	// Purges have columns of their own, so that a purge need not write the facts again.
	Purges Purges `db:"purges" json:"-"`
	// Parents are, for an upload, the deletions of the files it belongs to.
	Parents []Fact `json:"parents,omitempty"`
	// Told lists the receipts about deletions and restores already issued.
	Told []string `json:"told,omitempty"`
}

// Scan reads the column items.record.
func (r *Record) Scan(src any) error { return scanJSON(src, r) }

// Purges is the column items.purges.
type Purges []Purge

// Scan reads the column.
func (p *Purges) Scan(src any) error { return scanJSON(src, p) }

// Fact is one event as it bears on one item.
type Fact struct {
	// Hash is the same for every copy of one event.
	Hash    string `json:"hash"`
	Subject string `json:"subject"`
	EventID string `json:"id,omitempty"`
	// Stated is the event's own time; use Time.
	Stated time.Time `json:"time,omitzero"`
	// Stored is when JetStream first stored the event.
	Stored time.Time `json:"stored"`
	// Seen is when it was applied, by the database's clock.
	Seen time.Time `json:"seen"`

	ProjectID  string         `json:"project,omitempty"`
	FileID     string         `json:"file,omitempty"`
	UploadID   string         `json:"upload,omitempty"`
	AttemptID  string         `json:"attempt,omitempty"`
	Reason     string         `json:"reason,omitempty"`
	Artifacts  []Artifact     `json:"artifacts,omitempty"`
	Size       *int64         `json:"size,omitempty"`
	CreatedAt  time.Time      `json:"created_at,omitzero"`
	StartedAt  time.Time      `json:"started_at,omitzero"`
	TakenAt    time.Time      `json:"taken_at,omitzero"`
	ExpiresAt  time.Time      `json:"expires_at,omitzero"`
	PurgeAfter time.Time      `json:"purge_after,omitzero"`
	Grace      *time.Duration `json:"grace,omitempty"`
	Erase      bool           `json:"erase,omitempty"`
	Shares     bool           `json:"shares,omitempty"`
	// Unowned marks what a sweep found in a namespace that tenants share.
	Unowned bool `json:"unowned,omitempty"`
	// Quiet is how long a swept upload must have received nothing.
	Quiet time.Duration `json:"quiet,omitempty"`
	Trace string        `json:"trace,omitempty"`
	// Object is the "bucket/key" that object.restored names.
	Object string `json:"object,omitempty"`
	// Deletion and WrittenBefore are those of cleanup.expedited, and Part is the cleanup that is abandoned.
	Deletion      string    `json:"deletion,omitempty"`
	WrittenBefore time.Time `json:"written_before,omitzero"`
	Part          string    `json:"part,omitempty"`

	// The retention settings when the event arrived, so that changing them
	// later does not move a deadline that was already announced.
	DefaultGrace time.Duration `json:"default_grace,omitempty"`
	MinGrace     time.Duration `json:"min_grace,omitempty"`
	Safety       time.Duration `json:"safety,omitempty"`
	// UploadSafety is set on the deletion of a project or tenant.
	UploadSafety time.Duration `json:"upload_safety,omitempty"`
	// Rules is set on a deletion; see CurrentRules.
	Rules int `json:"rules,omitempty"`
}

// CurrentRules marks the deletions and plans that were made under today's rules
// for names that are used again. An older deletion never deletes more than it did then.
const CurrentRules = 2

// Time orders events. It defaults to, and is never later than, the stored time.
func (f Fact) Time() time.Time {
	if f.Stated.IsZero() || f.Stated.After(f.Stored) {
		return f.Stored
	}
	return f.Stated
}

// TextBytes is how much of the stored fact is keys, ids and other text of the sender's.
func (f *Fact) TextBytes() int {
	size := storedBytes(f.EventID, f.ProjectID, f.FileID, f.UploadID, f.AttemptID, f.Reason, f.Trace,
		f.Object, f.Deletion, f.Part)
	for _, a := range f.Artifacts {
		size += a.textBytes()
	}
	return size
}

func (a Artifact) textBytes() int { return storedBytes(a.Bucket, a.Key, a.UploadID) }

// escapeBytes is how many bytes JSON adds to each one.
var escapeBytes = func() (added [256]uint8) {
	for control := range ' ' {
		added[control] = uint8(len(`u0000`))
	}
	added['"'], added['\\'] = 1, 1
	return added
}()

// storedBytes is the most that the texts take in JSON, where a control character needs six bytes.
func storedBytes(texts ...string) int {
	size := 0
	for _, text := range texts {
		size += len(text)
		for i := range len(text) {
			size += int(escapeBytes[text[i]])
		}
	}
	return size
}

// Purge records that one of an item's cleanups was claimed, and how it ended.
type Purge struct {
	Part       string        `json:"part"`
	ClaimedAt  time.Time     `json:"claimed"`
	FinishedAt time.Time     `json:"finished,omitzero"`
	Kept       []events.Kept `json:"kept,omitempty"`
	// Objects is how many it deleted. The first release did not record it.
	Objects int64 `json:"objects,omitempty"`
	// InUse says that a pin or a references query was among the reasons to keep.
	InUse bool `json:"in_use,omitempty"`
	// Versions says that what was deleted may live on as a version.
	Versions bool `json:"versions,omitempty"`
	// Unlisted says that a prefix may still hold what no listing of objects shows.
	Unlisted bool `json:"unlisted,omitempty"`
}
