package store

import (
	"context"
	"time"
)

// Letter is a dead letter without its message.
type Letter struct {
	ID       int64     `db:"id" json:"id"`
	Subject  string    `db:"subject" json:"subject"`
	StoredAt time.Time `db:"stored_at" json:"stored_at"`
	TenantID string    `db:"tenant_id" json:"tenant_id,omitempty"`
	FileID   string    `db:"file_id" json:"file_id,omitempty"`
	Field    string    `db:"field" json:"field"`
	Cause    string    `db:"cause" json:"cause"`
	Setting  string    `db:"setting" json:"setting,omitempty"`
	// Source is the subject that it was published on, if a source reads it.
	Source string `db:"source" json:"source,omitempty"`
}

// LetterFilter chooses unresolved dead letters. A zero field matches all.
type LetterFilter struct {
	Tenant, FileID string
	After          int64
	Limit          int
}

// Letters lists unresolved dead letters, oldest first.
func (r Reader) Letters(ctx context.Context, f LetterFilter) ([]Letter, error) {
	return all[Letter](ctx, r, `SELECT id, subject, stored_at, tenant_id, file_id, field, cause, setting, source
		FROM reaper.dead_letters
		WHERE resolution = '' AND $1 IN ('', tenant_id) AND $2 IN ('', file_id) AND id > $3 ORDER BY id LIMIT nullif($4::bigint, 0)`,
		f.Tenant, f.FileID, f.After, f.Limit)
}
