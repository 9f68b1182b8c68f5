package store

import (
	"context"
	"time"
)

// passBytes is where one pass over the outbox or the receipts stops taking more.
const passBytes = 1 << 20

// Enqueued is an event that an application committed with reaper.enqueue.
type Enqueued struct {
	ID      int64     `db:"id"`
	Subject string    `db:"subject"`
	Body    []byte    `db:"body"`
	At      time.Time `db:"enqueued_at"`
	// Protects says that the event can only keep data.
	Protects bool `db:"protects"`
}

// HasEnqueued reports whether the outbox holds anything.
func (r Reader) HasEnqueued(ctx context.Context) (bool, error) {
	return one[bool](ctx, r, `SELECT min(id) IS NOT NULL FROM reaper.outbox`)
}

// TakeEnqueued removes the oldest events, and the oldest that protect data, each up
// to limit and about passBytes. It leaves the oversized ones. The caller commits
// once JetStream has them. One process takes at a time, which keeps their order.
//
// Events that protect data overtake a flood of deletions. A restore waits 2 s
// first: an event's time is never later than its stored time, so with the
// database's clock ahead it would otherwise end up timed before its deletion.
func (tx *Tx) TakeEnqueued(ctx context.Context, limit int) ([]Enqueued, error) {
	if mine, err := tx.turn(ctx, lockOutbox); !mine {
		return nil, err
	}
	return all[Enqueued](ctx, tx.Reader, `
		WITH next AS (
			(SELECT false AS overtakes, id, octet_length(body) AS size FROM reaper.outbox ORDER BY id LIMIT $1)
			UNION ALL
			SELECT true, id, size FROM (SELECT id, octet_length(body) AS size, subject, enqueued_at
				FROM reaper.outbox WHERE protects ORDER BY id LIMIT $1) protecting
			WHERE subject !~ '(restored|undone)$' OR enqueued_at < now() - interval '2s'),
		sized AS (
			SELECT id, sum(size) OVER (PARTITION BY overtakes ORDER BY id) - size AS before FROM next WHERE size <= $3),
		taken AS (
			DELETE FROM reaper.outbox WHERE id = ANY (ARRAY(SELECT id FROM sized WHERE before < $2))
			RETURNING id, subject, body, protects, enqueued_at)
		SELECT * FROM taken ORDER BY id`, limit, passBytes, MaxEnqueuedBytes)
}

// ReturnEnqueued puts events that this transaction took back in their places.
func (tx *Tx) ReturnEnqueued(ctx context.Context, enqueued []Enqueued) error {
	return write(ctx, tx.Reader, `
		INSERT INTO reaper.outbox (id, subject, body, protects, enqueued_at) OVERRIDING SYSTEM VALUE
		SELECT "ID", "Subject", convert_from(decode("Body", 'base64'), 'UTF8'), "Protects", "At"
		FROM json_to_recordset($1)
			AS e ("ID" bigint, "Subject" text, "Body" text, "Protects" boolean, "At" timestamptz)`,
		enqueued)
}

// OutboxLook is the time, and the ids of the oldest and newest events in the
// outbox of those that were asked about; both are zero if there is none.
type OutboxLook struct {
	At     time.Time `db:"at"`
	Oldest int64     `db:"oldest"`
	Newest int64     `db:"newest"`
}

// LookAtOutbox sees every event that protects data and was committed before its At.
func (r Reader) LookAtOutbox(ctx context.Context) (OutboxLook, error) {
	return oneFromPrimary[OutboxLook](ctx, r, `SELECT now() AS at, coalesce(min(id), 0) AS oldest, coalesce(max(id), 0) AS newest
		FROM reaper.outbox WHERE protects`)
}

// LookAtWholeOutbox is LookAtOutbox for every event, deletions included.
func (r Reader) LookAtWholeOutbox(ctx context.Context) (OutboxLook, error) {
	return oneFromPrimary[OutboxLook](ctx, r, `SELECT now() AS at, coalesce(min(id), 0) AS oldest, coalesce(max(id), 0) AS newest
		FROM reaper.outbox`)
}
