package store

import (
	"context"
	"time"
)

// MemberCount is what was purged within a project or tenant.
type MemberCount struct {
	Files int64 `db:"files"`
	// Objects is what the purges of its files and other items deleted.
	Objects int64 `db:"objects"`
}

// CountPurged counts the purges that finished after a scope was deleted, other than the scope's own.
func (r Reader) CountPurged(ctx context.Context, s Scope, deletedAt time.Time) (MemberCount, error) {
	return one[MemberCount](ctx, r, `
		SELECT count(*) FILTER (WHERE i.kind = 'file' AND p.part LIKE 'main%') AS files,
			coalesce(sum(p.objects), 0) AS objects
		FROM reaper.items i, LATERAL (
			SELECT * FROM json_to_recordset(i.purges) AS listed (part text, finished timestamptz, objects bigint)
			UNION ALL SELECT 'main', i.purged_at, i.objects WHERE i.claimed_at IS NOT NULL) p
		WHERE i.tenant_id = $1 AND ($2 = '' OR i.project_id = $2 AND i.project_id <> '')
			AND i.kind NOT IN ('tenant', 'project') AND p.finished >= $3`, s.Tenant, s.ProjectID, deletedAt)
}
