package store

import (
	"context"
	"time"
)

// Reclaimed gives two measures of the same deletes, so they must not be added up.
type Reclaimed struct {
	// Measured is what storage was seen to hold. With unique_keys it is asked only about prefixes.
	Measured int64 `db:"measured_bytes" json:"measured_bytes"`
	// Declared is what events gave as the size. It does not show that the objects existed.
	Declared int64 `db:"declared_bytes" json:"declared_bytes"`
}

// Reclaim is what one purge freed.
type Reclaim struct {
	At     time.Time
	Tenant string
	Reclaimed
}

var reclaimFields = columns[Reclaim]{
	timeColumn("at", func(r Reclaim) time.Time { return r.At }),
	textColumn("tenant_id", func(r Reclaim) string { return r.Tenant }),
	numberColumn("measured_bytes", func(r Reclaim) int64 { return r.Measured }),
	numberColumn("declared_bytes", func(r Reclaim) int64 { return r.Declared }),
}

const reclaimedSums = `least(coalesce(sum(measured_bytes), 0), 9e18)::bigint AS measured_bytes,
	least(coalesce(sum(declared_bytes), 0), 9e18)::bigint AS declared_bytes`

// AddReclaimed stores one row for a tenant's purges that finished together.
func (tx *Tx) AddReclaimed(ctx context.Context, reclaims []Reclaim) error {
	return reclaimFields.write(ctx, tx.Reader, `INSERT INTO reaper.reclaimed
		SELECT at, tenant_id, `+reclaimedSums+` FROM `+reclaimFields.rows()+` GROUP BY 1, 2`, reclaims)
}

// ReclaimedDay is what the purges of one day of UTC freed.
type ReclaimedDay struct {
	Date time.Time `db:"date" json:"date"`
	Reclaimed
}

// ReclaimedByDay has a row for each day of the period on which something was freed.
func (r Reader) ReclaimedByDay(ctx context.Context, p Period) ([]ReclaimedDay, error) {
	return all[ReclaimedDay](ctx, r, `SELECT date_trunc('day', at AT TIME ZONE 'UTC') AT TIME ZONE 'UTC' AS date,
		`+reclaimedSums+` FROM reaper.reclaimed WHERE `+inPeriod("at")+` GROUP BY 1 ORDER BY 1`,
		p.Tenant, p.Since, p.Until)
}
