package store

import (
	"context"
	"time"

	"github.com/lib/pq"
)

const (
	// seenLifetime is the age at which a set counts as left behind by a sweep that was killed.
	seenLifetime = 48 * time.Hour
	// seenStep bounds the rows that one statement removes.
	seenStep = 50_000
)

// Seen is a set of names too large for memory. It lies in a table that all sweeps share,
// so it needs no session of its own. It may forget names, as when Postgres crashes.
type Seen struct {
	db    *DB
	began time.Time
}

// NewSeen returns an empty set, which must be closed.
func (db *DB) NewSeen(ctx context.Context) (*Seen, error) {
	now, err := db.Now(ctx)
	if err != nil {
		return nil, err
	}
	if err := db.forgetSeen(ctx, time.Time{}, now.Add(-seenLifetime)); err != nil {
		return nil, err
	}
	return &Seen{db, now}, nil
}

// Close removes the set. What it cannot remove soon is left to a later sweep.
func (s *Seen) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_ = s.db.forgetSeen(ctx, s.began, s.began)
}

// forgetSeen removes the sets that began in a span of time, ends included.
func (db *DB) forgetSeen(ctx context.Context, from, to time.Time) error {
	for {
		n, err := db.exec(ctx, `DELETE FROM reaper.sweep_seen WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM reaper.sweep_seen WHERE began BETWEEN $1 AND $2 LIMIT $3))`, from, to, seenStep)
		if err != nil || n < seenStep {
			return err
		}
	}
}

// Add puts names in the set.
func (s *Seen) Add(ctx context.Context, names []int64) error {
	_, err := s.db.exec(ctx, `INSERT INTO reaper.sweep_seen SELECT $1::timestamptz, unnest($2::bigint[])
		ON CONFLICT DO NOTHING`, s.began, pq.Int64Array(names))
	return err
}

// Lacks returns those of the names that are not in the set.
func (s *Seen) Lacks(ctx context.Context, names []int64) ([]int64, error) {
	// The statistics may date from when the table was empty, so a join might scan all of it for every page.
	return all[int64](ctx, s.db.Reader, `SELECT wanted.name FROM unnest($2::bigint[]) AS wanted (name)
		WHERE (SELECT true FROM reaper.sweep_seen s WHERE s.began = $1 AND s.name = wanted.name) IS NULL`,
		s.began, pq.Int64Array(names))
}
