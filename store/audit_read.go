package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/lib/pq"
)

// AuditFilter chooses audit rows. A zero field matches all.
type AuditFilter struct {
	Tenant, FileID string
	Actions        []string
	Since, Until   time.Time
	// ProjectID matches the rows that name a project, and those about its files.
	ProjectID string
}

// AuditRow is one row of the audit log as it is stored.
type AuditRow struct {
	ID      int64           `db:"id" json:"id"`
	At      time.Time       `db:"at" json:"at"`
	Action  string          `db:"action" json:"action"`
	Tenant  string          `db:"tenant_id" json:"tenant_id"`
	EventID string          `db:"event_id" json:"event_id,omitempty"`
	Detail  json.RawMessage `db:"detail" json:"detail"`
}

// Details decodes the row's detail.
func (a AuditRow) Details() (Detail, error) {
	var d Detail
	err := json.Unmarshal(a.Detail, &d)
	return d, err
}

// AuditAfter returns the matching rows that follow a row, oldest first. The zero row precedes all.
func (r Reader) AuditAfter(ctx context.Context, f AuditFilter, after AuditRow, limit int) ([]AuditRow, error) {
	return r.auditPage(ctx, f, `at >= $6 AND (at, id) > ($6, $7) ORDER BY at, id`, after, limit)
}

// AuditLatest returns the last of the matching rows, newest first.
func (r Reader) AuditLatest(ctx context.Context, f AuditFilter, limit int) ([]AuditRow, error) {
	return r.auditPage(ctx, f, `(at, id) > ($6, $7) ORDER BY at DESC, id DESC`, AuditRow{}, limit)
}

// auditPage is planned with its values, which drops the conditions that are not
// in use. A single action is also given as an equality, so that its index gives the order.
func (r Reader) auditPage(ctx context.Context, f AuditFilter, tail string, after AuditRow, limit int) ([]AuditRow, error) {
	page := `SELECT id, at, action, tenant_id, coalesce(event_id, '') AS event_id, detail FROM reaper.audit
		WHERE ($1 = '' OR tenant_id = $1) AND ($2 = '' OR detail->>'file_id' = $2)
		AND ($9 = '' OR detail->>'project_id' = $9 OR (SELECT i.project_id = $9 FROM reaper.items i
			WHERE (i.tenant_id, i.kind, i.name) = (audit.tenant_id, 'file', detail->>'file_id')))
		AND (cardinality($3::text[]) = 0 OR action = ANY ($3) AND (cardinality($3) > 1 OR action = $3[1]))
		AND ($4::timestamptz IS NULL OR at >= $4) AND ($5::timestamptz IS NULL OR at <= $5) AND ` + tail + ` LIMIT $8`
	bound := func(t time.Time) sql.NullTime { return sql.NullTime{Time: t, Valid: !t.IsZero()} }
	return all[AuditRow](ctx, r, page, f.Tenant, f.FileID, append(pq.StringArray{}, f.Actions...),
		bound(f.Since), bound(f.Until), after.At, after.ID, limit, f.ProjectID)
}

// TenantsWithFile returns tenants whose audit rows name a file id.
func (r Reader) TenantsWithFile(ctx context.Context, fileID string, limit int) ([]string, error) {
	return all[string](ctx, r, `SELECT DISTINCT tenant_id FROM (SELECT tenant_id FROM reaper.audit WHERE detail->>'file_id' = $1 OFFSET 0) named
		ORDER BY 1 LIMIT $2`, fileID, limit)
}

// Related is an upload or a transcode attempt of a file. The other id is empty.
type Related struct {
	UploadID  string `db:"upload_id"`
	AttemptID string `db:"attempt_id"`
}

// RelatedTo returns those that the file's audit rows name.
func (r Reader) RelatedTo(ctx context.Context, tenant, fileID string) ([]Related, error) {
	return all[Related](ctx, r, `SELECT DISTINCT coalesce(detail->>'upload_id', '') AS upload_id, coalesce(detail->>'attempt_id', '') AS attempt_id
		FROM reaper.audit WHERE detail->>'file_id' = $2 AND tenant_id = $1`, tenant, fileID)
}
