package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/lib/pq"
)

// Topic matches the events that have all of its fields that are set.
type Topic struct {
	Subject   string `json:"subject,omitempty"`
	Tenant    string `json:"tenant_id,omitempty"`
	ProjectID string `json:"project_id,omitempty"`
	FileID    string `json:"file_id,omitempty"`
	Key       string `json:"key,omitempty"`
}

// Pending is an event that waits in the outbox.
type Pending struct {
	Subject    string    `db:"subject" json:"subject"`
	EventID    string    `db:"event_id" json:"event_id"`
	EnqueuedAt time.Time `db:"enqueued_at" json:"enqueued_at"`
}

// PendingAbout returns the oldest enqueued events that match a topic or, if the scope is a project, name a file of it.
func (r Reader) PendingAbout(ctx context.Context, s Scope, topics []Topic, limit int) ([]Pending, error) {
	patterns, err := json.Marshal(topics)
	if err != nil {
		return nil, err
	}
	return all[Pending](ctx, r, `SELECT subject, coalesce(event->>'id', '') AS event_id, enqueued_at
		FROM reaper.outbox, LATERAL (SELECT CASE WHEN octet_length(body) <= $4 THEN
			'{"tenant_id":"default"}' || body::jsonb || jsonb_build_object('subject', subject) END AS event OFFSET 0) parsed
		WHERE event @> ANY (ARRAY(SELECT jsonb_array_elements($3::jsonb)))
			OR event->>'tenant_id' = $1 AND event->>'file_id' IN (`+projectFiles+`)
		ORDER BY id LIMIT $5`, s.Tenant, s.ProjectID, string(patterns), MaxEnqueuedBytes, limit)
}

const openLetters = `SELECT id, subject, stored_at, tenant_id, file_id, field, cause, setting
	FROM reaper.dead_letters WHERE resolution = '' AND `

// LettersOfProject lists the unresolved dead letters that mention a project or are about a file of it.
func (r Reader) LettersOfProject(ctx context.Context, s Scope, limit int) ([]Letter, error) {
	return all[Letter](ctx, r, openLetters+`tenant_id = $1 AND (file_id IN (`+projectFiles+`)
		OR position(convert_to(to_json($2::text)::text, 'UTF8') IN body) > 0) ORDER BY id LIMIT $3`,
		s.Tenant, s.ProjectID, limit)
}

// LettersNaming lists the unresolved dead letters that block a place, are about one of some files, or have these ids.
func (r Reader) LettersNaming(ctx context.Context, p Place, files []Ref, ids []int64, limit int) ([]Letter, error) {
	var tenants, fileIDs pq.StringArray
	for _, f := range files {
		tenants = append(tenants, f.Tenant)
		fileIDs = append(fileIDs, f.Name)
	}
	names := Plan{Artifacts: []Artifact{{Place: p, Role: Primary}}}.Overlapping()
	return all[Letter](ctx, r, openLetters+`(id = ANY ($1)
		OR id IN (SELECT dead_letter FROM reaper.blocked_names WHERE name = ANY ($2))
		OR (tenant_id, file_id) IN (SELECT * FROM unnest($3::text[], $4::text[]))) ORDER BY id LIMIT $5`,
		pq.Int64Array(ids), pq.Int64Array(names), tenants, fileIDs, limit)
}

// LetterBodies returns the next unresolved dead letters of some subjects, each with its header and the start of its body.
func (r Reader) LetterBodies(ctx context.Context, subjects []string, after int64, limit int) ([]DeadLetter, error) {
	return all[DeadLetter](ctx, r, `SELECT id, header, substr(body, 1, $4) AS body FROM reaper.dead_letters
		WHERE resolution = '' AND subject = ANY ($1) AND id > $2 ORDER BY id LIMIT $3`,
		pq.StringArray(subjects), after, limit, passBytes)
}
