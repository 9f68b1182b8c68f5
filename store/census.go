package store

import (
	"context"
	"time"
)

// KindCount counts a scope's items of one kind and status.
type KindCount struct {
	Kind   Kind   `db:"kind" json:"kind"`
	Status Status `db:"status" json:"status"`
	Count  int64  `db:"count" json:"count"`
	// Remains counts those whose purge left an object or a version behind, or may have.
	Remains int64 `db:"remains" json:"remains"`
	// Abandoned counts those that are not purged, as an operator closed their cleanup.
	Abandoned int64 `db:"abandoned" json:"abandoned"`
	// LastPurge is when the latest of them was purged.
	LastPurge time.Time `db:"last_purge" json:"last_purge,omitzero"`
}

// projectFiles selects the ids of the files in tenant $1's project $2.
const projectFiles = `SELECT name FROM reaper.items
	WHERE tenant_id = $1 AND project_id = $2 AND project_id <> '' AND kind = 'file'`

// inScope is the condition that item i lies in the scope ($1, $2). A project also
// has the uploads and failed transcodes of its files, whose events need not name it.
func inScope(s Scope) string {
	if s.ProjectID == "" {
		return ` i.tenant_id = $1 AND $2 = '' `
	}
	return ` i.id IN (SELECT id FROM reaper.items WHERE tenant_id = $1 AND project_id = $2 AND project_id <> ''
		UNION SELECT id FROM reaper.items
		WHERE tenant_id = $1 AND kind IN ('upload', 'transcode') AND coalesce(file_id, name) IN (` + projectFiles + `)) `
}

// standsForBytes leaves out, among others, a completed upload, which has handed its bytes to its file.
const standsForBytes = ` AND i.kind IN ('file', 'upload', 'transcode', 'object') AND i.status <> ''
	AND NOT (i.status = 'active' AND (i.purged_at IS NOT NULL OR i.kind IN ('transcode', 'object'))) `

// CensusOf counts a scope's files, uploads, failed transcodes and single objects.
func (r Reader) CensusOf(ctx context.Context, s Scope) ([]KindCount, error) {
	return all[KindCount](ctx, r, `SELECT kind, status, count(*) AS count, count(*) FILTER (WHERE remains) AS remains,
		count(*) FILTER (WHERE remains AND status IN ('soft_deleted', 'purging')
			AND (SELECT true FROM reaper.cleanups WHERE item_id = i.id LIMIT 1) IS NULL) AS abandoned,
		coalesce(max(purged_at), '0001-01-01 00:00:00+00') AS last_purge
		FROM reaper.items i WHERE`+inScope(s)+standsForBytes+`GROUP BY 1, 2 ORDER BY 1, 2`, s.Tenant, s.ProjectID)
}

// Census is CensusOf a tenant.
func (r Reader) Census(ctx context.Context, tenant string) ([]KindCount, error) {
	return r.CensusOf(ctx, Scope{Tenant: tenant})
}

// NotGoneIn returns the next of a scope's items that are not purged, left something, or have a cleanup open.
func (r Reader) NotGoneIn(ctx context.Context, s Scope, after Ref, limit int) ([]*Item, error) {
	return r.items(ctx, `SELECT `+itemColumns+` FROM reaper.items i WHERE`+inScope(s)+standsForBytes+`
		AND (i.status <> 'purged' OR i.remains OR (SELECT true FROM reaper.cleanups WHERE item_id = i.id LIMIT 1))
		AND (i.kind, i.name) > ($3, $4) ORDER BY i.kind, i.name LIMIT $5`,
		s.Tenant, s.ProjectID, after.Kind, after.Name, limit)
}

// NotGone is NotGoneIn a tenant, from the start.
func (r Reader) NotGone(ctx context.Context, tenant string, limit int) ([]*Item, error) {
	return r.NotGoneIn(ctx, Scope{Tenant: tenant}, Ref{}, limit)
}

// cleanupsInScope is the FROM and WHERE of the open cleanups in the scope ($1, $2).
func cleanupsInScope(s Scope) string {
	const ofTenant = ` FROM reaper.cleanups WHERE tenant_id = $1 AND `
	if s.ProjectID == "" {
		return ofTenant + `$2 = '' `
	}
	return ofTenant + `item_id IN (SELECT id FROM reaper.items i WHERE` + inScope(s) + `) `
}

const owed = ` AND NOT (plan->>'pass' = 'second' AND deadline > now())
	AND NOT (plan->>'pass' = 'leftover' AND reason = 'referenced')`

// Owed reports whether a tenant has a cleanup open, other than a second pass
// that is not due yet or a leftover that something still names.
func (r Reader) Owed(ctx context.Context, tenant string) (bool, error) {
	return one[bool](ctx, r, `SELECT EXISTS (SELECT FROM reaper.cleanups WHERE tenant_id = $1`+owed+`)`, tenant)
}

// OwedIn is Owed for a scope. It also leaves out the files with no known key, which the census counts.
func (r Reader) OwedIn(ctx context.Context, s Scope) (bool, error) {
	return one[bool](ctx, r, `SELECT EXISTS (SELECT`+cleanupsInScope(s)+owed+` AND plan->>'unregistered' IS NULL)`,
		s.Tenant, s.ProjectID)
}

// TalliesIn is Tallies for a scope.
func (r Reader) TalliesIn(ctx context.Context, s Scope) ([]Tally, error) {
	if s.ProjectID == "" {
		return r.Tallies(ctx, s.Tenant)
	}
	return all[Tally](ctx, r, `SELECT
		CASE WHEN due_at IS NULL OR sent_at IS NOT NULL THEN $3 WHEN reason = '' THEN $4 ELSE reason END AS reason,
		count(*) AS count, least(sum(bytes), 9e18)::bigint AS bytes, min(deadline) AS oldest`+cleanupsInScope(s)+`
		GROUP BY 1 ORDER BY 2 DESC, 1`, s.Tenant, s.ProjectID, Queued, InHand)
}

// UsageIn is a tenant's quota, or a project's share of it.
func (r Reader) UsageIn(ctx context.Context, s Scope) (Quota, error) {
	if s.ProjectID == "" {
		return r.Usage(ctx, s.Tenant)
	}
	return one[Quota](ctx, r, `SELECT coalesce(sum(used), 0) AS used, coalesce(sum(reserved), 0) AS reserved,
		coalesce(sum(trashed), 0) AS trashed FROM reaper.items i WHERE`+inScope(s), s.Tenant, s.ProjectID)
}

// HoldsOver lists the standing holds that cover a scope or any file in it.
func (r Reader) HoldsOver(ctx context.Context, s Scope) ([]Hold, error) {
	return all[Hold](ctx, r, `SELECT * FROM reaper.holds WHERE tenant_id = $1
		AND ($2 = '' OR file_id = '' AND project_id IN ('', $2) OR file_id IN (`+projectFiles+`))
		ORDER BY hold_id`, s.Tenant, s.ProjectID)
}

// AttachedTo returns the uploads and failed transcodes of a project's files that do not name the project themselves.
func (r Reader) AttachedTo(ctx context.Context, s Scope) ([]Ref, error) {
	return all[Ref](ctx, r, `SELECT tenant_id, kind, name FROM reaper.items i WHERE`+inScope(s)+`AND project_id <> $2`,
		s.Tenant, s.ProjectID)
}
