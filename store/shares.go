package store

import (
	"context"
	"time"
)

// Share is one share.created event.
type Share struct {
	Event    string    `json:"event"`
	Tenant   string    `json:"tenant_id"`
	ShareID  string    `json:"share_id"`
	FileID   string    `json:"file_id"`
	SharedAt time.Time `json:"shared_at"`
}

// AddShares stores shares and returns the events that were news. Of several
// copies of one event, the first stored counts.
func (tx *Tx) AddShares(ctx context.Context, shares []Share) ([]string, error) {
	return over[string](ctx, tx.Reader, `
		WITH written AS (
			INSERT INTO reaper.shares AS s
			SELECT DISTINCT ON (event) * FROM json_populate_recordset(NULL::reaper.shares, $1) ORDER BY event, shared_at
			ON CONFLICT (event) DO UPDATE SET shared_at = excluded.shared_at WHERE excluded.shared_at < s.shared_at
			RETURNING event)
		SELECT event FROM written w WHERE (SELECT true FROM reaper.shares old WHERE old.event = w.event) IS NULL`, shares)
}

// ShareSpan selects a file's shares from a time on.
type ShareSpan struct {
	Tenant string    `json:"tenant_id"`
	FileID string    `json:"file_id"`
	From   time.Time `json:"since"`
}

// CountShares returns one count for each span, in order.
func (r Reader) CountShares(ctx context.Context, spans []ShareSpan) ([]int, error) {
	if len(spans) == 0 {
		return nil, nil
	}
	// Many applications report no shares.
	some, err := one[bool](ctx, r, `SELECT min(tenant_id) IS NOT NULL FROM reaper.shares`)
	if !some {
		return make([]int, len(spans)), err
	}
	return over[int](ctx, r, `
		SELECT (SELECT count(DISTINCT share_id) FROM reaper.shares s
			WHERE (s.tenant_id, s.file_id) = (f.tenant_id, f.file_id) AND s.shared_at >= f.since)
		FROM ROWS FROM (json_to_recordset($1) AS (tenant_id text, file_id text, since timestamptz))
			WITH ORDINALITY AS f (tenant_id, file_id, since, place)
		ORDER BY place`, spans)
}
