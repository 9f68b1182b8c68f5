package store

import (
	"context"
	"time"

	"github.com/lib/pq"
)

// What a Tally gives as the reason for cleanups that no guard holds.
const (
	// Queued cleanups are due, and wait for a worker.
	Queued = "queued"
	// InHand cleanups are being purged.
	InHand = "purging"
)

// Tally counts the open cleanups that have one reason.
type Tally struct {
	Reason string `db:"reason" json:"reason"`
	Count  int64  `db:"count" json:"count"`
	// Bytes adds up the sizes that events declared.
	Bytes int64 `db:"bytes" json:"bytes"`
	// Oldest is the earliest deadline among them.
	Oldest time.Time `db:"oldest" json:"oldest"`
}

// Tallies counts the open cleanups of a tenant, or with "" of all. Each half
// of the query reads one of the relay's indexes and no rows.
func (r Reader) Tallies(ctx context.Context, tenant string) ([]Tally, error) {
	const sums = `count(*) AS count, sum(bytes) AS bytes, min(deadline) AS oldest FROM reaper.cleanups WHERE ($1 = '' OR tenant_id = $1)`
	return all[Tally](ctx, r, `SELECT CASE WHEN sent THEN $2 WHEN reason = '' THEN $3 ELSE reason END AS reason,
			sum(count)::bigint AS count, least(sum(bytes), 9e18)::bigint AS bytes, min(oldest) AS oldest
		FROM (SELECT reason, sent_at IS NOT NULL AS sent, `+sums+` AND due_at IS NOT NULL GROUP BY 1, 2
			UNION ALL SELECT '', true, `+sums+` AND due_at IS NULL HAVING count(*) > 0) parts
		GROUP BY 1 ORDER BY 2 DESC, 1`, tenant, Queued, InHand)
}

// Backlogs counts what waits besides cleanups.
type Backlogs struct {
	DeadLetters int64 `db:"dead_letters" json:"dead_letters"`
	// Outbox is the events from reaper.enqueue that are not yet published.
	Outbox int64 `db:"outbox" json:"outbox"`
	// Cascades is the projects and tenants whose files are still being settled.
	Cascades int64 `db:"cascades" json:"cascades"`
	Holds    int64 `db:"holds" json:"holds"`
}

// Backlogs reads the counts.
func (r Reader) Backlogs(ctx context.Context) (Backlogs, error) {
	return one[Backlogs](ctx, r, `SELECT (SELECT count(*) FROM reaper.dead_letters WHERE resolution = '') AS dead_letters,
		(SELECT count(*) FROM reaper.outbox) AS outbox,
		(SELECT count(*) FROM (SELECT tenant_id, project_id FROM reaper.cascades
			UNION SELECT tenant_id, project_id FROM reaper.unsettled) scopes) AS cascades,
		(SELECT count(*) FROM reaper.holds) AS holds`)
}

// CDNBacklog is the requests that one bucket's edge cache has not accepted.
type CDNBacklog struct {
	Bucket   string `db:"bucket" json:"bucket"`
	Requests int64  `db:"requests" json:"requests"`
	Failing  int64  `db:"failing" json:"failing"`
	// Error is that of one failing request.
	Error string `db:"error" json:"error,omitempty"`
}

// CDNBacklogs has a row for each bucket with such requests.
func (r Reader) CDNBacklogs(ctx context.Context) ([]CDNBacklog, error) {
	return all[CDNBacklog](ctx, r, `SELECT bucket, count(*) AS requests, count(*) FILTER (WHERE attempts > 0) AS failing, max(error) AS error
		FROM reaper.cdn_purges GROUP BY 1 ORDER BY 1`)
}

// Day counts cleanups in one day of UTC.
type Day struct {
	Date  time.Time `db:"date" json:"date"`
	Count int64     `db:"count" json:"count"`
}

const days = ` FROM (SELECT (date_trunc('day', now() AT TIME ZONE 'UTC') + n * interval '1d') AT TIME ZONE 'UTC' AS date
	FROM generate_series($1::int, $2::int) n) days ORDER BY 1`

// AuditedByDay counts the audit rows with these actions, for each of the n days up to and including today.
func (r Reader) AuditedByDay(ctx context.Context, actions []string, n int) ([]Day, error) {
	return all[Day](ctx, r, `SELECT date, (SELECT count(*) FROM reaper.audit
		WHERE action = ANY ($3) AND at >= date AND at < date + interval '24h') AS count`+days, 1-n, 0, pq.StringArray(actions))
}

// DueByDay counts the cleanups whose wait for this reason ends within n times 24 hours.
// That is part of today and of the last day, so it returns n+1 days.
func (r Reader) DueByDay(ctx context.Context, reason string, n int) ([]Day, error) {
	return all[Day](ctx, r, `SELECT date, (SELECT count(*) FROM reaper.cleanups
		WHERE reason = $3 AND sent_at IS NULL AND due_at >= date AND due_at < date + interval '24h'
			AND due_at <= now() + $2::int * interval '24h') AS count`+days, 0, n, reason)
}
