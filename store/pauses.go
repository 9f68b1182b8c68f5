package store

import "context"

// SetPaused pauses or resumes a tenant, or events.AllTenants, and reports whether that was a change.
func (tx *Tx) SetPaused(ctx context.Context, tenant string, paused bool) (bool, error) {
	query := `DELETE FROM reaper.pauses WHERE tenant_id = $1`
	if paused {
		query = `INSERT INTO reaper.pauses VALUES ($1) ON CONFLICT DO NOTHING`
	}
	n, err := tx.exec(ctx, query, tenant)
	return n > 0, err
}

// Pauses returns the tenants that are paused.
func (r Reader) Pauses(ctx context.Context) ([]string, error) {
	return all[string](ctx, r, `SELECT tenant_id FROM reaper.pauses ORDER BY 1`)
}
