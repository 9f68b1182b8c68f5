package store

import (
	"context"
	"strings"

	"github.com/lib/pq"

	"github.com/reaper/reaper/events"
)

// MaxEnqueuedBytes is the largest body that is read from the outbox. A larger
// one becomes a dead letter without leaving Postgres.
const MaxEnqueuedBytes = 8 << 20

// OutboxStream is what the dead letter of an enqueued event has for a stream. Its sequence is the event's id.
const OutboxStream = "reaper.outbox"

// Oversized is an enqueued event that is too large to publish.
// Its Body has only the tenant_id and file_id of the real one.
type Oversized struct {
	Enqueued
	Size int64 `db:"size"`
}

// enqueuedFields selects the fields of the enqueued event $1, from inside its envelope if it is a CloudEvent.
const enqueuedFields = `event AS MATERIALIZED (SELECT body::jsonb AS whole FROM reaper.outbox WHERE id = $1),
	fields AS MATERIALIZED (SELECT CASE
		WHEN whole->>'specversion' IS NULL THEN whole
		WHEN whole ? 'data_base64' THEN '{}'
		ELSE coalesce(whole->'data', whole) END AS doc FROM event)`

// NextOversized returns the id of an event above maxBytes among the next limit that
// TakeEnqueued looks at, or zero. It reads no body.
func (r Reader) NextOversized(ctx context.Context, limit int, maxBytes int64) (int64, error) {
	return one[int64](ctx, r, `SELECT coalesce(min(id), 0) FROM (
		(SELECT id, octet_length(body) AS size FROM reaper.outbox ORDER BY id LIMIT $1) UNION ALL
		(SELECT id, octet_length(body) FROM reaper.outbox WHERE protects ORDER BY id LIMIT $1)) next
		WHERE size > $2`, limit, maxBytes)
}

// LockOversized returns ErrNotFound if another process has the event, or has moved it.
func (tx *Tx) LockOversized(ctx context.Context, id int64) (Oversized, error) {
	return one[Oversized](ctx, tx.Reader, `WITH `+enqueuedFields+`
		SELECT id, subject, enqueued_at, octet_length(body) AS size,
			(SELECT coalesce(jsonb_object_agg(field, doc->field), '{}')::text
				FROM fields, unnest(ARRAY['tenant_id', 'file_id']) field
				WHERE octet_length(doc->>field) <= 1024) AS body
		FROM reaper.outbox WHERE id = $1 FOR UPDATE OF outbox SKIP LOCKED`, id)
}

// MoveOversized takes an event out of the outbox, and gives its whole body to the
// dead letter that this transaction has added for it.
func (tx *Tx) MoveOversized(ctx context.Context, e Oversized, layout []events.Bucket) error {
	switch e.Subject {
	case events.SubjectFileCreated, events.SubjectUploadStarted, events.SubjectTranscodeCompleted,
		events.SubjectFileDeleted:
		if err := tx.nameOversized(ctx, e, layout); err != nil {
			return err
		}
	}
	_, err := one[int64](ctx, tx.Reader, `
		WITH taken AS (DELETE FROM reaper.outbox WHERE id = $1 RETURNING body)
		UPDATE reaper.dead_letters SET body = convert_to(taken.body, 'UTF8') FROM taken
		WHERE (stream, sequence, stored_at) = ($2, $1, $3) RETURNING id`, e.ID, OutboxStream, e.At)
	return err
}

// nameOversized makes the dead letter of a registration or deletion block what it names, in every
// bucket, with the names that Plan.Tombstones would give. To bound their number, a path
// deeper than 64 segments stands for its folder at that depth, and in an event of more
// than 10,000 paths each stands for the namespace that it lies in.
func (tx *Tx) nameOversized(ctx context.Context, e Oversized, layout []events.Bucket) error {
	var buckets pq.StringArray
	var depths pq.Int64Array
	for _, b := range layout {
		buckets = append(buckets, b.Name)
		depths = append(depths, int64(max(1, strings.Count(b.Namespace, "/"))))
	}
	_, err := tx.exec(ctx, `WITH `+enqueuedFields+`,
		artifacts AS (
			SELECT artifact FROM fields, unnest(ARRAY['derivatives', 'outputs']) list,
				jsonb_array_elements(CASE jsonb_typeof(doc->list) WHEN 'array' THEN doc->list END) artifact),
		paths AS (
			SELECT unnest(ARRAY[doc->>'key', doc->>'staging_key']) AS path FROM fields
			UNION ALL
			SELECT unnest(ARRAY[artifact->>'key', rtrim(artifact->>'prefix', '/') || '/']) FROM artifacts),
		buckets AS (
			SELECT bucket, CASE WHEN (SELECT count(path) FROM paths) > 10000 THEN depth ELSE 64 END AS depth
			FROM unnest($4::text[], $5::int[]) AS b (bucket, depth)),
		places AS (
			SELECT DISTINCT bucket,
				CASE WHEN cardinality(segments) > depth THEN segments[1:depth] || ''::text ELSE segments END AS segments
			FROM buckets, paths, string_to_array(path, '/') segments WHERE octet_length(path) <= 1025),
		named AS (
			SELECT bucket, regexp_replace(array_to_string(segments, '/'), '/$', '//') AS key FROM places
			UNION
			SELECT bucket, array_to_string(segments[1:n], '/') || '///'
			FROM places, generate_series(1, cardinality(segments) - 1) n)
		UPDATE reaper.dead_letters SET names = (SELECT array_agg(reaper.name(bucket, key)) FROM named)
		WHERE (stream, sequence, stored_at) = ($2, $1, $3)`, e.ID, OutboxStream, e.At, buckets, depths)
	return err
}

// OversizedLetter returns the size of a dead letter's body if it was too large to read from the outbox, and else zero.
func (r Reader) OversizedLetter(ctx context.Context, id int64) (int64, error) {
	return one[int64](ctx, r, `SELECT coalesce(max(octet_length(body)), 0) FROM reaper.dead_letters
		WHERE id = $1 AND resolution = '' AND stream = $2 AND octet_length(body) > $3`,
		id, OutboxStream, MaxEnqueuedBytes)
}
