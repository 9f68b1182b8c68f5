package events

import "time"

// FileCreated registers a file and the objects that it uses, adds it to the
// tenant's quota, and ends the upload that made it.
type FileCreated struct {
	Meta
	FileID      string     `json:"file_id,omitzero"`
	ProjectID   string     `json:"project_id,omitzero"`
	UploadID    string     `json:"upload_id,omitzero"`
	Bucket      string     `json:"bucket,omitzero"`
	Key         string     `json:"key,omitzero"`
	StagingKey  string     `json:"staging_key,omitzero"`
	SizeBytes   *int64     `json:"size_bytes,omitzero"`
	CreatedAt   time.Time  `json:"created_at,omitzero"`
	Derivatives []Artifact `json:"derivatives,omitzero"`
}

// Subject returns [SubjectFileCreated].
func (FileCreated) Subject() string { return SubjectFileCreated }

func (e FileCreated) visit(v visitor) Event {
	v.meta(&e.Meta)
	v.id("file_id", &e.FileID, required)
	v.id("project_id", &e.ProjectID, optional)
	v.id("upload_id", &e.UploadID, optional)
	v.bucket(&e.Bucket)
	v.key("key", &e.Key, required)
	v.key("staging_key", &e.StagingKey, optional)
	v.size("size_bytes", &e.SizeBytes)
	v.instant("created_at", &e.CreatedAt)
	v.artifacts("derivatives", &e.Derivatives, optional, owners{fileID: e.FileID, key: e.Key})
	return e
}

// FileDeleted soft-deletes a file and revokes its shares. What it names, and
// what was registered for the file, is purged at the deadline. For a registered
// file, FileID is enough.
type FileDeleted struct {
	Meta
	FileID     string `json:"file_id,omitzero"`
	ProjectID  string `json:"project_id,omitzero"`
	Bucket     string `json:"bucket,omitzero"`
	Key        string `json:"key,omitzero"`
	StagingKey string `json:"staging_key,omitzero"`
	// MultipartID names a multipart upload to Key.
	MultipartID string     `json:"multipart_id,omitzero"`
	SizeBytes   *int64     `json:"size_bytes,omitzero"`
	CreatedAt   time.Time  `json:"created_at,omitzero"`
	Derivatives []Artifact `json:"derivatives,omitzero"`
	// Grace replaces retention.grace. It runs from the time the event is stored.
	Grace *Duration `json:"grace,omitzero"`
	// PurgeAfter gives the deadline outright, in place of Grace.
	PurgeAfter time.Time `json:"purge_after,omitzero"`
	// Erase asks for every version to go, where the bucket allows it.
	Erase bool `json:"erase,omitzero"`
}

// Subject returns [SubjectFileDeleted].
func (FileDeleted) Subject() string { return SubjectFileDeleted }

func (e FileDeleted) visit(v visitor) Event {
	v.meta(&e.Meta)
	v.id("file_id", &e.FileID, required)
	v.id("project_id", &e.ProjectID, optional)
	v.bucket(&e.Bucket)
	v.key("key", &e.Key, optional)
	v.key("staging_key", &e.StagingKey, optional)
	v.text("multipart_id", &e.MultipartID, maxMultipartIDBytes)
	v.size("size_bytes", &e.SizeBytes)
	v.instant("created_at", &e.CreatedAt)
	v.artifacts("derivatives", &e.Derivatives, optional, owners{fileID: e.FileID, key: e.Key})
	v.duration("grace", &e.Grace)
	v.instant("purge_after", &e.PurgeAfter)
	v.flag("erase", &e.Erase)
	return e
}

// FileRestored takes back a file's deletion, unless its purge has started.
type FileRestored struct {
	Meta
	FileID string `json:"file_id,omitzero"`
	// Shares brings back the shares that the deletion revoked.
	Shares bool `json:"shares,omitzero"`
}

// Subject returns [SubjectFileRestored].
func (FileRestored) Subject() string { return SubjectFileRestored }

func (e FileRestored) visit(v visitor) Event {
	v.meta(&e.Meta)
	v.id("file_id", &e.FileID, required)
	v.flag("shares", &e.Shares)
	return e
}

// ShareCreated registers a share, which the deletion of its file revokes.
type ShareCreated struct {
	Meta
	ShareID string `json:"share_id,omitzero"`
	FileID  string `json:"file_id,omitzero"`
}

// Subject returns [SubjectShareCreated].
func (ShareCreated) Subject() string { return SubjectShareCreated }

func (e ShareCreated) visit(v visitor) Event {
	v.meta(&e.Meta)
	v.id("share_id", &e.ShareID, required)
	v.id("file_id", &e.FileID, required)
	return e
}

// ObjectSuperseded says that a pointer moved away from a key, as when an
// avatar is replaced, or never came to it.
type ObjectSuperseded struct {
	Meta
	Bucket      string     `json:"bucket,omitzero"`
	Key         string     `json:"key,omitzero"`
	CreatedAt   time.Time  `json:"created_at,omitzero"`
	Derivatives []Artifact `json:"derivatives,omitzero"`
	// Grace replaces retention.grace. It runs from the time the event is stored.
	Grace *Duration `json:"grace,omitzero"`
	// FileID names the file that had the key, and has since been registered at
	// another. Without it, the file goes on protecting the key.
	FileID string `json:"file_id,omitzero"`
	// Owner is the id of what had the key, such as a row's primary key. A prefix may name it.
	Owner string `json:"owner,omitzero"`
}

// Subject returns [SubjectObjectSuperseded].
func (ObjectSuperseded) Subject() string { return SubjectObjectSuperseded }

func (e ObjectSuperseded) visit(v visitor) Event {
	v.meta(&e.Meta)
	v.bucket(&e.Bucket)
	v.key("key", &e.Key, required)
	v.instant("created_at", &e.CreatedAt)
	v.id("file_id", &e.FileID, optional)
	v.id("owner", &e.Owner, optional)
	v.artifacts("derivatives", &e.Derivatives, optional, owners{fileID: e.FileID, key: e.Key, stated: e.Owner})
	v.duration("grace", &e.Grace)
	return e
}
