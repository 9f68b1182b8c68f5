package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/lib/pq"
)

// Cleanup is one open piece of deleting. Its ID is zero until it is stored.
type Cleanup struct {
	ID     int64  `db:"id" json:"id,omitempty"`
	ItemID int64  `db:"item_id" json:"item_id"`
	Tenant string `db:"tenant_id" json:"tenant_id"`
	// Part tells an item's cleanups apart.
	Part     string    `db:"part" json:"part"`
	Plan     Plan      `db:"plan" json:"-"`
	Deadline time.Time `db:"deadline" json:"deadline"`
	Progress Progress  `db:"progress" json:"progress"`
	// NewPlan says that the plan differs from what is stored.
	NewPlan bool `db:"-" json:"-"`
	// Alone asks the relay to send it next in a batch of its own.
	Alone bool `db:"-" json:"-"`

	// DueAt is when the relay sends it next; zero is at once.
	DueAt time.Time `db:"due_at" json:"due_at,omitzero"`
	// Sent says that it is in the work queue, and DueAt is when it would be sent again.
	Sent   bool   `db:"sent" json:"-"`
	Reason string `db:"reason" json:"reason"`
	Detail string `db:"detail" json:"detail"`
	// Wake names the reason for waiting, so that its end can ready the cleanup.
	Wake     string `db:"wake" json:"wake,omitempty"`
	Attempts int    `db:"attempts" json:"attempts"`

	// Token is held by the process that is purging, until LeaseUntil.
	Token      string        `db:"token" json:"token,omitempty"`
	LeaseUntil time.Time     `db:"lease_until" json:"lease_until,omitzero"`
	Tombstones pq.Int64Array `db:"tombstones" json:"tombstones,omitempty"`

	// read is the plan as it was read.
	read *parsedPlan
}

// Claimed reports whether the cleanup's purge has started.
func (c *Cleanup) Claimed() bool { return !c.Progress.ClaimedAt.IsZero() }

// Work is a cleanup with the identity of its item.
type Work struct {
	Cleanup
	Kind Kind   `db:"kind"`
	Name string `db:"name"`
}

// Ref identifies the cleanup's item.
func (w Work) Ref() Ref { return Ref{w.Tenant, w.Kind, w.Name} }

// Work reads those of the cleanups that are still open and not under a lease.
func (r Reader) Work(ctx context.Context, ids []int64) ([]Work, error) {
	var kind, name string
	s := newCleanupScanner(nil, &kind, &name)
	return scanAll(ctx, r, func(rows *sql.Rows) (Work, error) {
		err := s.scan(rows)
		return Work{s.cleanup, Kind(kind), name}, err
	}, `SELECT `+cleanupColumns+`, i.kind, i.name
		FROM reaper.cleanups c, LATERAL (SELECT kind, name FROM reaper.items WHERE id = c.item_id LIMIT 1) i
		WHERE c.id = ANY ($1::bigint[]) AND coalesce(c.lease_until <= now(), true) ORDER BY c.id`, bigints(ids))
}

const cleanupsByItem = `SELECT ` + cleanupColumns + ` FROM reaper.cleanups c
	WHERE c.item_id = ANY ($1::bigint[]) ORDER BY c.id`

// Cleanups reads the open cleanups of items.
func (r Reader) Cleanups(ctx context.Context, items []int64) ([]*Cleanup, error) {
	return scanAll(ctx, r, newCleanupScanner(nil).next, cleanupsByItem, bigints(items))
}

// LockCleanups reads and locks the open cleanups of items that are locked.
func (tx *Tx) LockCleanups(ctx context.Context, items []int64) ([]*Cleanup, error) {
	if len(items) == 0 {
		return nil, nil
	}
	return scanAll(ctx, tx.Reader, newCleanupScanner(tx.readBefore).next, cleanupsByItem+` FOR UPDATE`, bigints(items))
}

// Recall tells the transaction of cleanups that were read before it, so that LockCleanups need not
// parse a plan that is still the same. The artifacts of such a plan are shared, and must not be changed in place.
func (tx *Tx) Recall(cleanups []*Cleanup) {
	plans := make(readPlans, len(cleanups))
	for _, c := range cleanups {
		plans[c.ID] = c.read
	}
	tx.readBefore = &plans
}

// cleanupFields has no plan for a cleanup whose plan is as stored.
var cleanupFields = columns[*Cleanup]{
	textColumn("project_id", func(c *Cleanup) string { return c.Plan.ProjectID }),
	numberColumn("weight", (*Cleanup).weight),
	numberColumn("bytes", (*Cleanup).declaredBytes),
	timeColumn("deadline", func(c *Cleanup) time.Time { return c.Deadline }),
	timeColumn("due_at", func(c *Cleanup) time.Time { return c.DueAt }),
	textColumn("reason", func(c *Cleanup) string { return c.Reason }),
	textColumn("detail", func(c *Cleanup) string { return Text(c.Detail) }),
	numberColumn("attempts", func(c *Cleanup) int64 { return int64(c.Attempts) }),
	jsonColumn("plan", sqlJSON, func(c *Cleanup) *Plan { return onlyIf(c.NewPlan, &c.Plan) }),
	jsonColumn("progress", sqlJSON, func(c *Cleanup) *Progress { return &c.Progress }),
}

var newCleanupFields = append(columns[*Cleanup]{
	numberColumn("item_id", func(c *Cleanup) int64 { return c.ItemID }),
	textColumn("tenant_id", func(c *Cleanup) string { return c.Tenant }),
	textColumn("part", func(c *Cleanup) string { return c.Part }),
}, cleanupFields...)

var storedCleanupFields = append(columns[*Cleanup]{
	numberColumn("id", func(c *Cleanup) int64 { return c.ID }),
	optionalColumn("wake", func(c *Cleanup) string { return c.Wake }),
	optionalColumn("token", func(c *Cleanup) string { return c.Token }),
	timeColumn("lease_until", func(c *Cleanup) time.Time { return c.LeaseUntil }),
	namesColumn("tombstones", func(c *Cleanup) []int64 { return c.Tombstones }),
}, cleanupFields...)

func (c *Cleanup) weight() int64 {
	if c.Alone {
		return int64(max(c.Plan.Weight(), BatchWeight))
	}
	return int64(c.Plan.Weight())
}

func (c *Cleanup) declaredBytes() int64 {
	if c.Plan.Size == nil {
		return 0
	}
	return *c.Plan.Size
}

// InsertCleanups stores new cleanups.
func (tx *Tx) InsertCleanups(ctx context.Context, cleanups []*Cleanup) error {
	return newCleanupFields.write(ctx, tx.Reader, newCleanupFields.insertInto("reaper.cleanups"), cleanups)
}

// UpdateCleanups stores cleanups that this transaction has locked.
func (tx *Tx) UpdateCleanups(ctx context.Context, cleanups []*Cleanup) error {
	err := storedCleanupFields.write(ctx, tx.Reader, `
		UPDATE reaper.cleanups c SET project_id = n.project_id, weight = n.weight, bytes = n.bytes, deadline = n.deadline, due_at = n.due_at,
			sent_at = NULL, reason = n.reason, detail = n.detail, wake = n.wake, attempts = n.attempts, token = n.token,
			lease_until = n.lease_until, tombstones = n.tombstones, plan = coalesce(n.plan, c.plan), progress = n.progress
		FROM `+storedCleanupFields.rows()+`
		WHERE c.id = n.id`, cleanups)
	if err != nil {
		return err
	}
	return tx.addClaims(ctx, cleanups)
}

// DeleteCleanups removes cleanups that finished or were cancelled.
func (tx *Tx) DeleteCleanups(ctx context.Context, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := tx.exec(ctx, `DELETE FROM reaper.cleanups WHERE id = ANY ($1::bigint[])`, bigints(ids))
	return err
}

// Renew extends the lease on those of the cleanups that token still holds,
// and returns how many they are. A lease that Postpone or Split has ended stays
// so, since the claim through which a pin would find the cleanup may be gone.
func (db *DB) Renew(ctx context.Context, ids []int64, token string, lease time.Duration) (int, error) {
	return db.execFenced(ctx, `
		UPDATE reaper.cleanups SET lease_until = now() + $3 * interval '1s', due_at = now() + $3 * interval '1s', sent_at = NULL
		WHERE id IN (SELECT id FROM reaper.cleanups
			WHERE id = ANY ($1::bigint[]) AND token = $2 AND lease_until IS NOT NULL ORDER BY id FOR UPDATE)`,
		bigints(ids), token, lease.Seconds())
}

// Postpone makes one cleanup wait without touching its item, for when Postgres
// refuses the transaction that would record anything more. A cleanup under
// another token's lease is left alone.
func (db *DB) Postpone(ctx context.Context, id int64, token, reason, detail string, delay time.Duration) error {
	_, err := db.execFenced(ctx, `
		UPDATE reaper.cleanups SET due_at = now() + $5 * interval '1s', sent_at = NULL, lease_until = NULL,
			reason = $3, detail = $4, attempts = attempts + 1
		WHERE id = $1 AND (token = $2 OR coalesce(lease_until <= now(), true))`,
		id, token, reason, Text(detail), delay.Seconds())
	return err
}

// Split sends cleanups back to the relay with ten times their weight, so that
// they go in smaller batches until the slow one among them stands alone. A
// cleanup under another token's lease is left alone.
func (db *DB) Split(ctx context.Context, ids []int64, token string) error {
	_, err := db.execFenced(ctx, `
		UPDATE reaper.cleanups SET weight = greatest(weight, least(10 * weight::bigint, $3)),
			due_at = NULL, sent_at = NULL, lease_until = NULL
		WHERE id = ANY (ARRAY(SELECT id FROM reaper.cleanups
			WHERE id = ANY ($1::bigint[]) AND (token = $2 OR coalesce(lease_until <= now(), true))
			FOR UPDATE SKIP LOCKED))`,
		bigints(ids), token, BatchWeight)
	return err
}
