package store

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/lib/pq"
)

// How a dead letter was resolved.
const (
	Retried   = "retried"
	Discarded = "discarded"
)

// DeadLetter is a message that cannot be applied, with its bytes intact.
type DeadLetter struct {
	ID      int64  `db:"id" json:"id"`
	Subject string `db:"subject" json:"subject"`
	// Source is the subject that it was published on, if a source reads it.
	Source   string    `db:"source" json:"source,omitempty"`
	Stream   string    `db:"stream" json:"stream"`
	Sequence int64     `db:"sequence" json:"sequence"`
	StoredAt time.Time `db:"stored_at" json:"stored_at"`
	Header   Header    `db:"header" json:"header"`
	Body     []byte    `db:"body" json:"body"`
	Field    string    `db:"field" json:"field"`
	Cause    string    `db:"cause" json:"cause"`
	Setting  string    `db:"setting" json:"setting"`
	// TenantID, FileID and Names are as much as could be read of the message.
	TenantID   string        `db:"tenant_id" json:"tenant_id"`
	FileID     string        `db:"file_id" json:"file_id"`
	Names      pq.Int64Array `db:"names" json:"-"`
	Resolution string        `db:"resolution" json:"resolution"`
	// Size is the length of the stored body. Body is empty if it was enqueued and is above MaxEnqueuedBytes.
	Size int64 `db:"size" json:"-"`
}

// Widen makes a letter block what another would too.
func (d *DeadLetter) Widen(other DeadLetter) {
	if d.TenantID != other.TenantID {
		d.TenantID = ""
	}
	if d.FileID != other.FileID {
		d.FileID = ""
	}
	d.Names = append(d.Names, other.Names...)
}

// mappedTo tells apart the letters of one message; see Stored.MappedTo.
const mappedTo = `(CASE WHEN source = '' THEN '' ELSE subject END)`

// Header is a message's NATS header.
type Header map[string][]string

// Scan reads the column dead_letters.header.
func (h *Header) Scan(src any) error { return scanJSON(src, h) }

// AddDeadLetters stores dead letters and returns the new ones. One that is
// already there keeps its resolution and takes the latest cause. A source's is widened.
func (tx *Tx) AddDeadLetters(ctx context.Context, letters []DeadLetter) ([]DeadLetter, error) {
	type row struct {
		DeadLetter
		Source string  `json:"source"`
		Header []byte  `json:"header"`
		Names  []int64 `json:"names"`
	}
	rows := make([]row, len(letters))
	for i, d := range letters {
		header, err := json.Marshal(d.Header)
		if err != nil {
			return nil, err
		}
		d.Field, d.Cause, d.StoredAt = Text(d.Field), Text(d.Cause), d.StoredAt.Truncate(time.Microsecond)
		rows[i] = row{d, d.Source, header, d.Names}
	}
	return over[DeadLetter](ctx, tx.Reader, `
		WITH written AS (
			INSERT INTO reaper.dead_letters AS old (subject, source, stream, sequence, stored_at, header, body,
				field, cause, setting, tenant_id, file_id, names)
			SELECT DISTINCT ON (stream, sequence, stored_at, mapped_to) subject, source, stream, sequence, stored_at,
				decode(header, 'base64'), decode(coalesce(body, ''), 'base64'), field, cause, setting, tenant_id, file_id, names
			FROM json_to_recordset($1) AS d (subject text, source text, stream text, sequence bigint, stored_at timestamptz,
				header text, body text, field text, cause text, setting text, tenant_id text, file_id text, names bigint[]),
				LATERAL (SELECT `+mappedTo+` AS mapped_to) kind
			ORDER BY stream, sequence, stored_at, mapped_to
			ON CONFLICT (stream, sequence, stored_at, `+mappedTo+`) DO UPDATE
			SET field = excluded.field, cause = excluded.cause, setting = excluded.setting,
				tenant_id = CASE WHEN old.source = '' OR old.tenant_id = excluded.tenant_id THEN old.tenant_id ELSE '' END,
				file_id = CASE WHEN old.source = '' OR old.file_id = excluded.file_id THEN old.file_id ELSE '' END,
				names = (SELECT array_agg(DISTINCT name) FROM unnest(old.names || excluded.names) name)
			RETURNING id, subject, field, cause, setting, tenant_id, file_id)
		SELECT * FROM written w WHERE (SELECT true FROM reaper.dead_letters known WHERE known.id = w.id) IS NULL`, rows)
}

// letterColumns leave out the body of an enqueued event above the limit $2.
const letterColumns = `id, subject, source, stream, sequence, stored_at, header, field, cause, setting, tenant_id, file_id,
	resolution, octet_length(body) AS size,
	CASE WHEN stream = '` + OutboxStream + `' AND octet_length(body) > $2 THEN '' ELSE body END AS body`

// DeadLetter reads one dead letter, resolved or not, without its Names.
func (r Reader) DeadLetter(ctx context.Context, id int64) (DeadLetter, error) {
	return one[DeadLetter](ctx, r, `SELECT `+letterColumns+` FROM reaper.dead_letters WHERE id = $1`,
		id, MaxEnqueuedBytes)
}

// WriteBody copies a dead letter's body to w, a piece at a time.
func (r Reader) WriteBody(ctx context.Context, id int64, w io.Writer) error {
	const piece = 4 << 20
	for from := 1; ; from += piece {
		part, err := one[[]byte](ctx, r, `SELECT substr(body, $2, $3) FROM reaper.dead_letters WHERE id = $1`, id, from, piece)
		if err != nil {
			return err
		}
		if _, err := w.Write(part); err != nil || len(part) < piece {
			return err
		}
	}
}

// ResolveDeadLetter returns ErrNotFound unless the dead letter was unresolved.
func (tx *Tx) ResolveDeadLetter(ctx context.Context, id int64, resolution string) (DeadLetter, error) {
	return one[DeadLetter](ctx, tx.Reader, `UPDATE reaper.dead_letters SET resolution = $3
		WHERE id = $1 AND resolution = '' RETURNING `+letterColumns, id, MaxEnqueuedBytes, resolution)
}

// Stored identifies a message in a stream.
type Stored struct {
	Stream   string    `json:"stream"`
	Sequence uint64    `json:"sequence"`
	At       time.Time `json:"at"`
	// MappedTo is set if a source reads it, and is then one kind of event that it yields.
	MappedTo string `json:"mapped_to"`
}

// Precedent is what is already known of the message at Index.
type Precedent struct {
	Index int `db:"index"`
	// Pruned says that it was applied, and is older than the records that were pruned.
	Pruned     bool   `db:"pruned"`
	DeadLetter int64  `db:"dead_letter"`
	Resolution string `db:"resolution"`
}

// Precedents returns those of the messages that have a dead letter or lie behind the horizon.
func (tx *Tx) Precedents(ctx context.Context, messages []Stored) ([]Precedent, error) {
	var oldest time.Time
	for i := range messages {
		messages[i].At = messages[i].At.Truncate(time.Microsecond)
		if i == 0 || messages[i].At.Before(oldest) {
			oldest = messages[i].At
		}
	}
	// Most batches can have none, which is cheaper to find out for all of them at once.
	possible, err := one[bool](ctx, tx.Reader, `SELECT (SELECT min(id) FROM reaper.dead_letters) IS NOT NULL
		OR EXISTS (SELECT FROM reaper.horizon WHERE before > $1)`, oldest)
	if !possible {
		return nil, err
	}
	return over[Precedent](ctx, tx.Reader, `SELECT * FROM (
		SELECT m.place - 1 AS index, coalesce(d.id, 0) AS dead_letter, coalesce(d.resolution, '') AS resolution,
			d.id IS NULL AND m.at < (SELECT before FROM reaper.horizon) AND EXISTS (SELECT FROM reaper.marks k
				WHERE k.stream = m.stream AND m.sequence <= k.sequence) AS pruned
		FROM ROWS FROM (json_to_recordset($1) AS (stream text, sequence bigint, at timestamptz, mapped_to text))
			WITH ORDINALITY AS m (stream, sequence, at, mapped_to, place)
		LEFT JOIN LATERAL (SELECT id, resolution FROM reaper.dead_letters
			WHERE (stream, sequence, stored_at) = (m.stream, m.sequence, m.at) AND `+mappedTo+` = m.mapped_to LIMIT 1) d ON true) known
		WHERE pruned OR dead_letter <> 0`, messages)
}
