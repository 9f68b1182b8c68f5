package store

import (
	"context"
	"time"

	"github.com/lib/pq"
)

// step bounds the rows that one statement of the relay changes.
const step = 5000

// QueueState is what the relay has to do.
type QueueState struct {
	// Ready says that cleanups wait to be sent.
	Ready bool `db:"ready"`
	// Woken says that a reason for waiting has ended.
	Woken bool `db:"woken"`
	// DueIn is the time until the next cleanup falls due, at most an hour.
	DueIn time.Duration `db:"due_in"`
}

// QueueState costs three index probes, so an idle process can ask it often.
func (r Reader) QueueState(ctx context.Context) (QueueState, error) {
	return one[QueueState](ctx, r, `SELECT
		(SELECT min(tenant_id) FROM reaper.cleanups WHERE due_at IS NULL) IS NOT NULL AS ready,
		(SELECT min(id) FROM reaper.wakes) IS NOT NULL AS woken,
		(least(3600, greatest(0, coalesce(extract(epoch FROM (SELECT min(due_at) FROM reaper.cleanups) - now()), 3600))) * 1e9)::bigint AS due_in`)
}

// ReadyDue readies the cleanups whose time has come: a deadline, the end of a
// wait, a lapsed lease, or a message that nobody claimed.
func (db *DB) ReadyDue(ctx context.Context) (int, error) {
	return db.exec(ctx, `
		UPDATE reaper.cleanups SET due_at = NULL, sent_at = NULL, wake = NULL
		WHERE id = ANY (ARRAY(SELECT id FROM reaper.cleanups WHERE due_at <= now()
			ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED))`, step)
}

// ReadyLost readies cleanups that were sent before a moment at which the work
// queue was empty. Their due times lie within two leases, which bounds the scan.
func (db *DB) ReadyLost(ctx context.Context, emptyAt time.Time, lease time.Duration) (int, error) {
	return db.exec(ctx, `
		UPDATE reaper.cleanups SET due_at = NULL, sent_at = NULL
		WHERE id = ANY (ARRAY(SELECT id FROM reaper.cleanups
			WHERE due_at <= now() + $2 * interval '2s' AND sent_at < $1 FOR UPDATE SKIP LOCKED))`,
		emptyAt, lease.Seconds())
}

// Wake records that these reasons for waiting have ended. It asks for a range, as
// Postgres would scan the table for an equal value once many cleanups share one.
func (r Reader) Wake(ctx context.Context, wakes ...string) error {
	if len(wakes) == 0 {
		return nil
	}
	_, err := r.exec(ctx, `INSERT INTO reaper.wakes (wake) SELECT w FROM unnest($1::text[]) w
		WHERE (SELECT min(wake) FROM reaper.cleanups WHERE wake BETWEEN w AND w) = w`, pq.StringArray(wakes))
	return err
}

// WakeUnder is Wake for every name that starts with a prefix ending in "/".
func (r Reader) WakeUnder(ctx context.Context, prefix string) error {
	_, err := r.exec(ctx, `INSERT INTO reaper.wakes (wake)
		SELECT DISTINCT wake FROM reaper.cleanups WHERE wake >= $1 AND wake < $2`, prefix, prefix[:len(prefix)-1]+"0")
	return err
}

// ReadyWoken readies cleanups whose reason for waiting has ended, and forgets
// the reasons that have none left.
func (db *DB) ReadyWoken(ctx context.Context) (int, error) {
	n, err := db.exec(ctx, `
		UPDATE reaper.cleanups SET due_at = NULL, wake = NULL
		WHERE id = ANY (ARRAY(SELECT c.id FROM (SELECT wake FROM reaper.wakes ORDER BY id LIMIT $1) w,
			LATERAL (SELECT id FROM reaper.cleanups WHERE wake = w.wake LIMIT $1 FOR UPDATE SKIP LOCKED) c LIMIT $1))`, step)
	if err != nil {
		return 0, err
	}
	_, err = db.exec(ctx, `DELETE FROM reaper.wakes WHERE id = ANY (ARRAY(SELECT id FROM reaper.wakes w
		WHERE (SELECT min(wake) FROM reaper.cleanups WHERE wake BETWEEN w.wake AND w.wake) IS DISTINCT FROM w.wake
		ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED))`, step)
	return n, err
}

// Ready is a cleanup that waits to be sent.
type Ready struct {
	ID     int64  `db:"id"`
	Tenant string `db:"tenant_id"`
	Weight int    `db:"weight"`
}

// NextReady returns up to limit ready cleanups, taking the tenants in turn from
// the one after the given tenant. It returns none while another process is sending.
func (tx *Tx) NextReady(ctx context.Context, after string, limit int) ([]Ready, error) {
	if mine, err := tx.turn(ctx, lockDispatch); !mine {
		return nil, err
	}
	// Each step of the recursion is one index probe for the next tenant, and
	// the list wraps around until it meets its first tenant again.
	return all[Ready](ctx, tx.Reader, `
		WITH RECURSIVE turns (turn, tenant_id, first) AS (
			SELECT 0, $1::text, NULL::text
			UNION ALL
			SELECT turn + 1, next.tenant_id, coalesce(first, next.tenant_id)
			FROM turns, LATERAL (SELECT coalesce(
				(SELECT min(tenant_id) FROM reaper.cleanups WHERE due_at IS NULL AND tenant_id > turns.tenant_id),
				(SELECT min(tenant_id) FROM reaper.cleanups WHERE due_at IS NULL)) AS tenant_id OFFSET 0) next
			WHERE turn < $2 AND next.tenant_id IS NOT NULL AND next.tenant_id IS DISTINCT FROM first
		)
		SELECT c.id, turns.tenant_id, c.weight
		FROM turns, LATERAL (
			SELECT id, weight, row_number() OVER (ORDER BY tenant_id, id) AS place FROM reaper.cleanups
			WHERE due_at IS NULL AND tenant_id BETWEEN turns.tenant_id AND turns.tenant_id ORDER BY tenant_id, id
			LIMIT (SELECT $2 / greatest(max(turn), 1) FROM turns)) c
		WHERE turn > 0 ORDER BY c.place, turn`, after, limit)
}

// MarkSent returns those of the cleanups that it could mark. One that nobody
// claims within two leases is sent again.
func (tx *Tx) MarkSent(ctx context.Context, ids []int64, lease time.Duration) ([]int64, error) {
	return all[int64](ctx, tx.Reader, `
		UPDATE reaper.cleanups SET sent_at = clock_timestamp(), due_at = now() + $2 * interval '2s'
		WHERE ctid = ANY (ARRAY(SELECT ctid FROM reaper.cleanups
			WHERE id = ANY ($1::bigint[]) AND coalesce(due_at, 'infinity') = 'infinity' FOR UPDATE SKIP LOCKED))
		RETURNING id`, bigints(ids), lease.Seconds())
}
