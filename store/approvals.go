package store

import "context"

// Approval is a tenant's cleanups that wait for approval for one cause.
type Approval struct {
	Tenant   string `db:"tenant_id" json:"tenant_id"`
	Detail   string `db:"detail" json:"detail"`
	Cleanups int    `db:"cleanups" json:"cleanups"`
}

const needingApproval = ` starts_with(wake, $1) AND $2 IN ('', tenant_id) AND $3 IN ('', plan->>'file') `

// Approvals returns what waits under a prefix of wakes, for a tenant and file or with "" for any.
func (r Reader) Approvals(ctx context.Context, wake, tenant, file string) ([]Approval, error) {
	return all[Approval](ctx, r, `SELECT tenant_id, detail, count(*) AS cleanups FROM reaper.cleanups WHERE`+needingApproval+
		`GROUP BY 1, 2 ORDER BY 1, 2`, wake, tenant, file)
}

// Approve marks what Approvals returns as approved, and readies it.
func (tx *Tx) Approve(ctx context.Context, wake, tenant, file string) ([]Approval, error) {
	return all[Approval](ctx, tx.Reader, `
		WITH approved AS (UPDATE reaper.cleanups SET
			progress = (progress::jsonb || jsonb_build_object(substr(wake, length($1) + 1), true))::json,
			due_at = NULL, wake = NULL
			WHERE`+needingApproval+`RETURNING tenant_id, detail)
		SELECT tenant_id, detail, count(*) AS cleanups FROM approved GROUP BY 1, 2 ORDER BY 1, 2`, wake, tenant, file)
}
