package store

import "context"

// Obstacles says which of the things that can stop a purge exist at all, for any tenant.
type Obstacles struct {
	Holds     bool `db:"holds"`
	Snapshots bool `db:"snapshots"`
	// DeadLetters and Gaps count only while unresolved.
	DeadLetters bool `db:"dead_letters"`
	Gaps        bool `db:"gaps"`
	Pauses      bool `db:"pauses"`
}

// Obstacles is one cheap query that, in a healthy deployment, makes those for the details needless.
func (r Reader) Obstacles(ctx context.Context) (Obstacles, error) {
	return one[Obstacles](ctx, r, `SELECT
		EXISTS (SELECT FROM reaper.holds) AS holds,
		EXISTS (SELECT FROM reaper.snapshots) AS snapshots,
		(SELECT min(file_id) FROM reaper.dead_letters WHERE resolution = '') IS NOT NULL AS dead_letters,
		EXISTS (SELECT FROM reaper.gaps WHERE resolved_at IS NULL) AS gaps,
		EXISTS (SELECT FROM reaper.pauses) AS pauses`)
}
