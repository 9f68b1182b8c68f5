package events

import (
	"maps"
	"slices"
	"strings"
)

// The subjects of the events, without any prefix.
const (
	SubjectFileCreated        = "file.created"
	SubjectFileDeleted        = "file.deleted"
	SubjectFileRestored       = "file.restored"
	SubjectUploadStarted      = "upload.started"
	SubjectUploadAbandoned    = "upload.abandoned"
	SubjectTranscodeCompleted = "transcode.completed"
	SubjectTranscodeFailed    = "transcode.failed"
	SubjectShareCreated       = "share.created"
	SubjectObjectSuperseded   = "object.superseded"
	SubjectProjectDeleted     = "project.deleted"
	SubjectProjectRestored    = "project.restored"
	SubjectTenantDeleted      = "tenant.deleted"
	SubjectTenantRestored     = "tenant.restored"
	SubjectHoldPlaced         = "hold.placed"
	SubjectHoldReleased       = "hold.released"
	SubjectSnapshotTaken      = "snapshot.taken"
	SubjectSnapshotExpired    = "snapshot.expired"
	SubjectSnapshotRestored   = "snapshot.restored"
	SubjectDeletionsUndone    = "deletions.undone"
	SubjectObjectRestored     = "object.restored"
	SubjectCleanupExpedited   = "cleanup.expedited"
	SubjectCleanupAbandoned   = "cleanup.abandoned"
)

// blanks holds the zero value of every event, by subject.
var blanks = map[string]Event{
	SubjectFileCreated:        FileCreated{},
	SubjectFileDeleted:        FileDeleted{},
	SubjectFileRestored:       FileRestored{},
	SubjectShareCreated:       ShareCreated{},
	SubjectObjectSuperseded:   ObjectSuperseded{},
	SubjectUploadStarted:      UploadStarted{},
	SubjectUploadAbandoned:    UploadAbandoned{},
	SubjectTranscodeCompleted: TranscodeCompleted{},
	SubjectTranscodeFailed:    TranscodeFailed{},
	SubjectProjectDeleted:     ProjectDeleted{},
	SubjectProjectRestored:    ProjectRestored{},
	SubjectTenantDeleted:      TenantDeleted{},
	SubjectTenantRestored:     TenantRestored{},
	SubjectHoldPlaced:         HoldPlaced{},
	SubjectHoldReleased:       HoldReleased{},
	SubjectSnapshotTaken:      SnapshotTaken{},
	SubjectSnapshotExpired:    SnapshotExpired{},
	SubjectSnapshotRestored:   SnapshotRestored{},
	SubjectDeletionsUndone:    DeletionsUndone{},
	SubjectObjectRestored:     ObjectRestored{},
	SubjectCleanupExpedited:   CleanupExpedited{},
	SubjectCleanupAbandoned:   CleanupAbandoned{},
}

// Subjects returns the subject of every event, sorted and without any prefix.
func Subjects() []string { return slices.Sorted(maps.Keys(blanks)) }

// WithPrefix returns the NATS subject on which an event travels. The prefix
// may be empty, and may or may not end in a dot.
func WithPrefix(prefix, subject string) string {
	prefix = strings.TrimSuffix(prefix, ".")
	if prefix == "" {
		return subject
	}
	return prefix + "." + subject
}
