package store

import (
	"context"
	"time"

	"github.com/lib/pq"
)

// How a deletion stands.
const (
	OutcomeOpen     = "open"
	OutcomeFinished = "finished"
	// OutcomeReferenced has a cleanup open for what something else still names.
	OutcomeReferenced = "referenced"
	OutcomeRewritten  = "rewritten"
	OutcomeAbandoned  = "abandoned"
)

// Outcome is how one deletion stands, with all the cleanups that followed from it. An ordinary
// item stores none: it is deleted once, its purge keeps nothing, and its summary says the rest.
type Outcome struct {
	ItemID int64  `json:"item_id"`
	Tenant string `json:"tenant_id"`
	// Part is that of the deletion's main cleanup.
	Part      string `json:"part"`
	ProjectID string `json:"project_id"`
	// Reason is one of the Outcome constants.
	Reason string `json:"reason"`
	Detail string `json:"detail"`
	// Bytes is the declared size, if the object that it was declared for is among those left.
	Bytes      int64     `json:"bytes"`
	AskedAt    time.Time `json:"asked_at"`
	Deadline   time.Time `json:"deadline"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// Remains says that what was deleted may live on as a version.
	Remains bool `json:"remains"`
	// Left has only artifacts: those that were kept as rewritten, or abandoned.
	Left Plan `json:"plan"`
}

// SetOutcomes replaces the outcomes of locked items. One that stays keeps its place in the lists.
func (tx *Tx) SetOutcomes(ctx context.Context, items []int64, outcomes []Outcome) error {
	if len(items) == 0 {
		return nil
	}
	var ids pq.Int64Array
	var parts pq.StringArray
	for _, o := range outcomes {
		ids = append(ids, o.ItemID)
		parts = append(parts, o.Part)
	}
	_, err := tx.exec(ctx, `DELETE FROM reaper.outcomes WHERE item_id = ANY ($1)
		AND (item_id, part) NOT IN (SELECT * FROM unnest($2::bigint[], $3::text[]))`, pq.Int64Array(items), ids, parts)
	if err != nil {
		return err
	}
	const values = `tenant_id, project_id, reason, detail, bytes, asked_at, deadline, finished_at, remains, plan`
	return write(ctx, tx.Reader, `INSERT INTO reaper.outcomes (item_id, part, `+values+`)
		SELECT item_id, part, `+values+` FROM json_populate_recordset(NULL::reaper.outcomes, $1)
		ON CONFLICT (item_id, part) DO UPDATE SET (`+values+`) = (SELECT `+values+` FROM (SELECT excluded.*) n)`, outcomes)
}

// keptOutcomes is the condition of the index outcomes_kept.
const keptOutcomes = `reason IN ('rewritten', 'abandoned')`

// KeptTallies counts the deletions that ended with bytes left in storage, of a tenant or with "" of all.
func (r Reader) KeptTallies(ctx context.Context, tenant string) ([]Tally, error) {
	return all[Tally](ctx, r, `SELECT reason, count(*) AS count, least(sum(bytes), 9e18)::bigint AS bytes,
		min(deadline) AS oldest FROM reaper.outcomes WHERE `+keptOutcomes+` AND ($1 = '' OR tenant_id = $1)
		GROUP BY 1 ORDER BY 2 DESC, 1`, tenant)
}
