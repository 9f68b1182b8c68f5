package store

import (
	"context"
	"time"

	"github.com/lib/pq"
)

// Gap is a reason to believe that the database lacks events.
type Gap struct {
	Evidence string `db:"evidence" json:"-"`
	Cause    string `db:"cause" json:"cause"`
	// KnownUntil is the last commit that the database held when the gap was found.
	KnownUntil time.Time `db:"known_until" json:"known_until,omitzero"`
}

// OpenGap records a gap, and reports whether its evidence was new.
func (r Reader) OpenGap(ctx context.Context, evidence, cause string) (bool, error) {
	n, err := r.exec(ctx, `INSERT INTO reaper.gaps (evidence, cause, known_until)
		VALUES ($1, $2, (SELECT max(at) FROM reaper.journal)) ON CONFLICT DO NOTHING`, evidence, cause)
	return n > 0, err
}

// Gaps returns the gaps that no operator has resolved.
func (r Reader) Gaps(ctx context.Context) ([]Gap, error) {
	return all[Gap](ctx, r, `SELECT evidence, cause, `+orZero("g.known_until")+` FROM reaper.gaps g WHERE resolved_at IS NULL ORDER BY found_at`)
}

// HadGap reports whether a gap, open or resolved, has evidence with this start.
func (r Reader) HadGap(ctx context.Context, evidence string) (bool, error) {
	return one[bool](ctx, r, `SELECT EXISTS (SELECT FROM reaper.gaps WHERE starts_with(evidence, $1))`, evidence)
}

// ResolveGaps closes these gaps, and moves the marks past what was checked for them.
func (tx *Tx) ResolveGaps(ctx context.Context, gaps []Gap, marks []Mark) error {
	evidence := make(pq.StringArray, len(gaps))
	for i, g := range gaps {
		evidence[i] = g.Evidence
	}
	if _, err := tx.exec(ctx, `UPDATE reaper.gaps SET resolved_at = now() WHERE evidence = ANY ($1)`, evidence); err != nil {
		return err
	}
	return write(ctx, tx.Reader, `UPDATE reaper.marks m SET sequence = greatest(m.sequence, n.sequence), caught_up_at = now()
		FROM json_populate_recordset(NULL::reaper.marks, $1) n WHERE (m.stream, m.created) = (n.stream, n.created)`, marks)
}

// Journaled reports whether the database holds a commit's token.
func (r Reader) Journaled(ctx context.Context, token string) (bool, error) {
	return one[bool](ctx, r, `SELECT EXISTS (SELECT FROM reaper.journal WHERE token = $1)`, token)
}

// Journal records a token for what was just committed, with the sequences of
// the stream that it applied, if any.
func (tx *Tx) Journal(ctx context.Context, token, stream string, sequences []int64) error {
	_, err := tx.exec(ctx, `INSERT INTO reaper.journal (token, stream, sequences, last)
		SELECT $1, $2, s, coalesce((SELECT max(n) FROM unnest(s) n), 0) FROM coalesce($3::bigint[], '{}') s`, token, stream, pq.Int64Array(sequences))
	return err
}

// CountApplied counts the sequences above a mark and up to last that the journal has.
func (r Reader) CountApplied(ctx context.Context, m Mark, last uint64) (uint64, error) {
	return one[uint64](ctx, r, `SELECT count(DISTINCT n) FROM reaper.journal, unnest(sequences) n
		WHERE stream = $1 AND last > $2 AND n > $2 AND n <= $3`, m.Stream, m.Sequence, last)
}

// Mark is the sequence up to which every event of a stream is applied.
type Mark struct {
	Stream   string    `db:"stream" json:"stream"`
	Created  time.Time `db:"created" json:"created"`
	Sequence uint64    `db:"sequence" json:"sequence"`
	// Behind is how long ago intake was last seen to have applied everything.
	Behind time.Duration `db:"behind" json:"-"`
}

// Marks returns every stream's mark.
func (r Reader) Marks(ctx context.Context) ([]Mark, error) {
	return all[Mark](ctx, r, `SELECT stream, created, sequence, (extract(epoch FROM now() - caught_up_at) * 1e9)::bigint AS behind FROM reaper.marks`)
}

// StartMark gives a stream its first mark.
func (r Reader) StartMark(ctx context.Context, m Mark) error {
	_, err := r.exec(ctx, `INSERT INTO reaper.marks VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, m.Stream, m.Created, m.Sequence)
	return err
}

// DropMark forgets a mark, and the journal's sequences of its stream, unless another process already has.
func (tx *Tx) DropMark(ctx context.Context, m Mark) error {
	_, err := tx.exec(ctx, `
		WITH dropped AS (DELETE FROM reaper.marks WHERE (stream, created, sequence) = ($1, $2, $3) RETURNING stream)
		UPDATE reaper.journal SET stream = '' WHERE stream IN (SELECT stream FROM dropped)`, m.Stream, m.Created, m.Sequence)
	return err
}

// MoveMark advances a mark, unless a gap is open or the database lacks the witness.
func (r Reader) MoveMark(ctx context.Context, m Mark, caughtUp bool, witness string) error {
	_, err := r.exec(ctx, `UPDATE reaper.marks SET sequence = greatest(sequence, $3), caught_up_at = CASE WHEN $4 THEN now() ELSE caught_up_at END
		WHERE (stream, created) = ($1, $2) AND NOT EXISTS (SELECT FROM reaper.gaps WHERE resolved_at IS NULL)
		  AND ($5 = '' OR EXISTS (SELECT FROM reaper.journal WHERE token = $5))`, m.Stream, m.Created, m.Sequence, caughtUp, witness)
	return err
}

// MoveMark is Reader.MoveMark in a transaction, which the fence asks for.
func (db *DB) MoveMark(ctx context.Context, m Mark, caughtUp bool, witness string) error {
	return db.InTx(ctx, Queue, func(tx *Tx) error { return tx.MoveMark(ctx, m, caughtUp, witness) })
}

// TrimJournal removes rows that the marks have passed, an hour behind the witness.
func (db *DB) TrimJournal(ctx context.Context, witness string) error {
	_, err := db.exec(ctx, `DELETE FROM reaper.journal WHERE token = ANY (ARRAY(SELECT token FROM reaper.journal j
		WHERE at < (SELECT at FROM reaper.journal WHERE token = $1) - interval '1h'
		  AND last <= coalesce((SELECT sequence FROM reaper.marks WHERE stream = j.stream), last)
		LIMIT $2 FOR UPDATE SKIP LOCKED))`, witness, step)
	return err
}
