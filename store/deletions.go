package store

import (
	"context"
	"time"
)

// Period is a range of time, with both ends, for one tenant or with "" for all.
type Period struct {
	Tenant string    `json:"tenant_id,omitempty"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
}

// inPeriod is the condition for a Period whose fields are $1 to $3.
func inPeriod(column string) string {
	return ` ($1 = '' OR tenant_id = $1) AND ` + column + ` BETWEEN $2 AND $3 `
}

// deletions has a row for each deletion that was asked for in a period and not taken back.
var deletions = `(SELECT id AS item_id, '' AS part, tenant_id, deleted_at AS asked_at, purged_at AS finished_at, remains,
		CASE WHEN purged_at IS NULL THEN 'open' ELSE 'finished' END AS reason
		FROM reaper.items WHERE` + inPeriod("deleted_at") + `AND NOT has_outcomes
	UNION ALL SELECT item_id, part, tenant_id, asked_at, finished_at, remains, reason
		FROM reaper.outcomes WHERE` + inPeriod("asked_at") + `) d`

// Account is how one tenant's deletions of a period stand. Finished, Open, Kept and Abandoned add up to Asked.
type Account struct {
	Tenant    string `db:"tenant_id" json:"tenant_id,omitempty"`
	Asked     int64  `db:"asked" json:"asked"`
	Finished  int64  `db:"finished" json:"finished"`
	Open      int64  `db:"open" json:"open"`
	Kept      int64  `db:"kept" json:"kept"`
	Abandoned int64  `db:"abandoned" json:"abandoned"`
	// Recoverable counts the finished ones that may live on as versions.
	Recoverable int64 `db:"recoverable" json:"recoverable"`
	// Late counts those that took or are taking longer than a limit, if one was given.
	Late int64 `db:"late" json:"late"`
	// Reclaimed is what the period's purges freed, whenever they were asked for.
	Reclaimed
}

// Limit is how long a deletion may take, as judged at a time. Zero is no limit.
type Limit struct {
	Within time.Duration
	At     time.Time
}

// isLate is the condition for a Limit that is given as $4 and $5.
const isLate = ` $4::float8 > 0 AND coalesce(finished_at, $5) - asked_at > make_interval(secs => $4) `

// Accounts has a row for each tenant that asked for a deletion in the period, or had bytes reclaimed.
func (r Reader) Accounts(ctx context.Context, p Period, l Limit) ([]Account, error) {
	return all[Account](ctx, r, `
		WITH groups AS (SELECT tenant_id, reason, remains, (`+isLate+`) AS late, count(*) AS n
			FROM `+deletions+` GROUP BY 1, 2, 3, 4),
		freed AS (SELECT tenant_id, `+reclaimedSums+` FROM reaper.reclaimed WHERE`+inPeriod("at")+`GROUP BY 1)
		SELECT tenant_id, coalesce(sum(n), 0) AS asked,
			coalesce(sum(n) FILTER (WHERE reason = 'finished'), 0) AS finished,
			coalesce(sum(n) FILTER (WHERE reason = 'open'), 0) AS open,
			coalesce(sum(n) FILTER (WHERE reason IN ('rewritten', 'referenced')), 0) AS kept,
			coalesce(sum(n) FILTER (WHERE reason = 'abandoned'), 0) AS abandoned,
			coalesce(sum(n) FILTER (WHERE reason = 'finished' AND remains), 0) AS recoverable,
			coalesce(sum(n) FILTER (WHERE late), 0) AS late,
			coalesce(max(measured_bytes), 0) AS measured_bytes, coalesce(max(declared_bytes), 0) AS declared_bytes
		FROM groups FULL JOIN freed USING (tenant_id) GROUP BY 1 ORDER BY 1`,
		p.Tenant, p.Since, p.Until, l.Within.Seconds(), l.At)
}

// LateDeletion is one that took or is taking longer than a limit.
type LateDeletion struct {
	ItemID int64  `db:"item_id" json:"-"`
	Part   string `db:"part" json:"-"`
	Ref
	// Outcome is one of the Outcome constants.
	Outcome    string    `db:"reason" json:"outcome"`
	AskedAt    time.Time `db:"asked_at" json:"asked_at"`
	FinishedAt time.Time `db:"finished_at" json:"finished_at,omitzero"`
}

// LateAfter returns the late deletions that follow one. The zero value precedes all.
func (r Reader) LateAfter(ctx context.Context, p Period, l Limit, after LateDeletion, n int) ([]LateDeletion, error) {
	return all[LateDeletion](ctx, r, `SELECT d.item_id, d.part, d.tenant_id, i.kind, i.name, d.reason, d.asked_at,
			`+orZero("d.finished_at")+`
		FROM (SELECT * FROM `+deletions+` WHERE`+isLate+`AND item_id >= $6 AND (item_id, part) > ($6, $7)
			ORDER BY item_id, part LIMIT $8) d,
		LATERAL (SELECT kind, name FROM reaper.items WHERE id = d.item_id LIMIT 1) i ORDER BY 1, 2`,
		p.Tenant, p.Since, p.Until, l.Within.Seconds(), l.At, after.ItemID, after.Part, n)
}
