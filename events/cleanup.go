package events

import (
	"slices"
	"time"
)

// ObjectRestored takes back the deletions of a superseded or swept object that
// are not timed after it, unless the purge has started.
type ObjectRestored struct {
	Meta
	Bucket string `json:"bucket,omitzero"`
	Key    string `json:"key,omitzero"`
	// FileID names the file that [ObjectSuperseded] freed the key from. The file then has it again.
	FileID string `json:"file_id,omitzero"`
}

// Subject returns [SubjectObjectRestored].
func (ObjectRestored) Subject() string { return SubjectObjectRestored }

func (e ObjectRestored) visit(v visitor) Event {
	v.meta(&e.Meta)
	v.bucket(&e.Bucket)
	v.key("key", &e.Key, required)
	v.id("file_id", &e.FileID, optional)
	return e
}

// Item is a thing that has cleanups, as "reaper list" names it.
type Item struct {
	// Kind is file, object, project, tenant, upload or transcode.
	Kind string `json:"kind,omitzero"`
	// Name is its id, the "bucket/key" of an object, and empty for a tenant.
	Name string `json:"name,omitzero"`
}

const maxItemNameBytes = 4096

func (i *Item) visitFields(v visitor) {
	v.id("kind", &i.Kind, required)
	v.text("name", &i.Name, maxItemNameBytes)
}

func (i Item) check(kinds ...string) *FieldError {
	switch {
	case !slices.Contains(kinds, i.Kind):
		return refuse("kind", "is %s; give %s", quote(i.Kind), alternatives(kinds))
	case i.Kind == "tenant" && i.Name != "":
		return refuse("name", "is given for a tenant, which tenant_id names; leave it out")
	case i.Kind != "tenant" && i.Name == "":
		return missing("name")
	}
	return nil
}

// CleanupExpedited ends the grace period of one standing deletion, though not
// before retention.min_grace. It deletes nothing by itself: it counts only while
// that deletion stands, and once every standing deletion of the item is expedited.
type CleanupExpedited struct {
	Meta
	// Item is a file, an object, a project or a tenant. The waits of uploads and transcodes are no grace periods.
	Item
	// Deletion is the id of the event that deleted the item, or one of the deletions that "reaper list --json" shows.
	Deletion string `json:"deletion,omitzero"`
	// WrittenBefore also tries again what the purge kept as rewritten, and deletes what was written until then.
	WrittenBefore time.Time `json:"written_before,omitzero"`
}

// Subject returns [SubjectCleanupExpedited].
func (CleanupExpedited) Subject() string { return SubjectCleanupExpedited }

func (e CleanupExpedited) visit(v visitor) Event {
	v.meta(&e.Meta)
	e.visitFields(v)
	v.id("deletion", &e.Deletion, required)
	v.instant("written_before", &e.WrittenBefore)
	return e
}

// CleanupAbandoned closes one of an item's cleanups without deleting. The item never
// counts as gone. A deletion that is stored later opens a cleanup again.
type CleanupAbandoned struct {
	Meta
	Item
	// Cleanup is the one to close, as "reaper list --json" shows it. The default is the main one.
	Cleanup string `json:"cleanup,omitzero"`
	// Note says why, for the audit log.
	Note string `json:"note,omitzero"`
}

// Subject returns [SubjectCleanupAbandoned].
func (CleanupAbandoned) Subject() string { return SubjectCleanupAbandoned }

func (e CleanupAbandoned) visit(v visitor) Event {
	v.meta(&e.Meta)
	e.visitFields(v)
	v.text("cleanup", &e.Cleanup, maxItemNameBytes)
	v.text("note", &e.Note, maxReasonBytes)
	return e
}
