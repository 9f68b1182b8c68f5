package store

import (
	"context"

	"github.com/reaper/reaper/events"
)

// Scope is a project, or without one a tenant, or with events.AllTenants everything.
type Scope struct {
	Tenant    string `db:"tenant_id" json:"tenant_id"`
	ProjectID string `db:"project_id" json:"project_id"`
}

// Cascade is the progress of settling a scope's items.
type Cascade struct {
	Scope
	After Ref `db:"after"`
}

// StartCascades begins, or begins again, a cascade over each of the distinct scopes.
func (tx *Tx) StartCascades(ctx context.Context, scopes []Scope) error {
	return write(ctx, tx.Reader, `INSERT INTO reaper.cascades (tenant_id, project_id)
		SELECT DISTINCT * FROM json_to_recordset($1) AS s (tenant_id text, project_id text)`+restartCascade, scopes)
}

const restartCascade = ` ON CONFLICT (tenant_id, project_id) DO UPDATE SET after_tenant = '', after_kind = '', after_name = ''`

// HasCascades reports whether any cascade is under way, or an unsettled item is due.
func (r Reader) HasCascades(ctx context.Context) (bool, error) {
	return one[bool](ctx, r, `SELECT (SELECT min(tenant_id) FROM reaper.cascades) IS NOT NULL
		OR coalesce((SELECT min(due_at) FROM reaper.unsettled) <= now(), false)`)
}

// NextCascade locks the cascade that has waited longest for a step, or returns ErrNotFound.
func (tx *Tx) NextCascade(ctx context.Context) (Cascade, error) {
	return one[Cascade](ctx, tx.Reader, `SELECT tenant_id, project_id, after_tenant AS "after.tenant_id",
		after_kind AS "after.kind", after_name AS "after.name"
		FROM reaper.cascades WHERE stepped_at <= now() ORDER BY stepped_at LIMIT 1 FOR UPDATE SKIP LOCKED`)
}

// Members returns the next items of a scope, in the order of an index.
func (r Reader) Members(ctx context.Context, s Scope, after Ref, limit int) ([]Ref, error) {
	const members = `SELECT tenant_id, kind, name FROM reaper.items WHERE `
	switch {
	case s.Tenant == events.AllTenants:
		return all[Ref](ctx, r, members+`(tenant_id, kind, name) > ($1, $2, $3) ORDER BY 1, 2, 3 LIMIT $4`,
			after.Tenant, after.Kind, after.Name, limit)
	case s.ProjectID == "":
		return all[Ref](ctx, r, members+`tenant_id = $1 AND (kind, name) > ($2, $3) ORDER BY 2, 3 LIMIT $4`,
			s.Tenant, after.Kind, after.Name, limit)
	default:
		return all[Ref](ctx, r, members+`tenant_id = $1 AND project_id = $5 AND project_id <> '' AND (kind, name) > ($2, $3)
			ORDER BY 2, 3 LIMIT $4`, s.Tenant, after.Kind, after.Name, limit, s.ProjectID)
	}
}

// AdvanceCascade moves a cascade's cursor.
func (tx *Tx) AdvanceCascade(ctx context.Context, s Scope, to Ref) error {
	_, err := tx.exec(ctx, `UPDATE reaper.cascades SET after_tenant = $3, after_kind = $4, after_name = $5, stepped_at = now()
		WHERE (tenant_id, project_id) = ($1, $2)`, s.Tenant, s.ProjectID, to.Tenant, to.Kind, to.Name)
	return err
}

// DeferCascade lets the other cascades go before one that cannot take its step.
func (db *DB) DeferCascade(ctx context.Context, s Scope) error {
	_, err := db.execFenced(ctx, `UPDATE reaper.cascades SET stepped_at = now() + interval '1m'
		WHERE (tenant_id, project_id) = ($1, $2)`, s.Tenant, s.ProjectID)
	return err
}

// EndCascade removes a cascade that has reached the end of its scope.
func (tx *Tx) EndCascade(ctx context.Context, s Scope) error {
	_, err := tx.exec(ctx, `DELETE FROM reaper.cascades WHERE (tenant_id, project_id) = ($1, $2)`, s.Tenant, s.ProjectID)
	return err
}

// Unfinished returns those of the scopes in which a cascade or a member's cleanup is
// still open, or a member is unsettled. A second pass does not count, nor a file with no known
// key, nor a leftover that was found still referenced: the scope's receipt names it.
func (r Reader) Unfinished(ctx context.Context, scopes []Scope) ([]Scope, error) {
	const open = ` AND plan->>'kind' NOT IN ('tenant', 'project') AND plan->>'pass' <> 'second' AND plan->>'unregistered' IS NULL
		AND NOT (plan->>'pass' = 'leftover' AND reason = 'referenced' AND attempts > 1 AND due_at IS NOT NULL AND sent_at IS NULL) LIMIT 1)`
	return over[Scope](ctx, r, `SELECT * FROM json_to_recordset($1) AS s (tenant_id text, project_id text)
		WHERE EXISTS (SELECT FROM reaper.cascades c WHERE c.tenant_id IN (s.tenant_id, '*') AND (c.project_id = '' OR s.project_id IN ('', c.project_id)))
		OR EXISTS (SELECT FROM reaper.unsettled u WHERE u.tenant_id = s.tenant_id AND s.project_id IN ('', u.project_id))
		OR CASE WHEN s.project_id = '' THEN (SELECT true FROM reaper.cleanups c WHERE c.tenant_id = s.tenant_id`+open+`
			ELSE (SELECT true FROM reaper.cleanups c WHERE (c.tenant_id, c.project_id) = (s.tenant_id, s.project_id)`+open+` END`, scopes)
}

const remaining = ` FROM reaper.items i
	WHERE i.tenant_id = $1 AND ($2 = '' OR i.project_id = $2 AND i.project_id <> '') AND i.remains
	  AND i.kind NOT IN ('tenant', 'project')
	ORDER BY coalesce(strpos(i.purges::text, '"kept":'), 0) = 0 LIMIT $3`

// Remaining returns items of a scope whose purge left something behind, those with kept objects first.
func (r Reader) Remaining(ctx context.Context, s Scope, limit int) ([]*Item, error) {
	return r.items(ctx, `SELECT `+itemColumns+remaining, s.Tenant, s.ProjectID, limit)
}

// RemainingRefs is Remaining without the records, which may be large.
func (r Reader) RemainingRefs(ctx context.Context, s Scope, limit int) ([]Ref, error) {
	return all[Ref](ctx, r, `SELECT tenant_id, kind, name`+remaining, s.Tenant, s.ProjectID, limit)
}
