package store

import (
	"context"
	"time"
)

// Pin is a name that an application has pinned. Until is zero while the
// pinning transaction is still open.
type Pin struct {
	Name  int64     `db:"name"`
	Until time.Time `db:"until"`
}

// Pins returns those of the names that were pinned at any moment since a time.
// It reads the locks first: a pin that commits in between is then in the table.
func (r Reader) Pins(ctx context.Context, names []int64, since time.Time) ([]Pin, error) {
	open, err := allFromPrimary[Pin](ctx, r, `
		SELECT name FROM (SELECT classid::bigint << 32 | objid::bigint AS name FROM pg_locks
			WHERE locktype = 'advisory' AND objsubid = 1
			  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())) held
		WHERE name = ANY ($1::bigint[])`, bigints(names))
	if err != nil {
		return nil, err
	}
	committed, err := allFromPrimary[Pin](ctx, r, `SELECT name, max(until) AS until FROM reaper.pins
		WHERE name = ANY ($1::bigint[]) AND until > $2 GROUP BY name`, bigints(names), since)
	return append(open, committed...), err
}

// Tombstones are the names that refuse a pin while a plan is being purged: its
// places, and a mark on each folder above them for a pin of the whole folder.
func (p Plan) Tombstones() []int64 {
	names := make([]int64, 0, 2*len(p.Artifacts))
	marked := map[Place]bool{}
	for _, a := range p.Artifacts {
		if !a.Deletable() {
			continue
		}
		names = append(names, a.Name())
		for _, folder := range a.Covering()[1:] {
			if !marked[folder] {
				marked[folder] = true
				folder.Key += "/"
				names = append(names, folder.Name())
			}
		}
	}
	return names
}

// Purging returns those of the names that a claimed cleanup is deleting.
func (r Reader) Purging(ctx context.Context, names []int64) ([]int64, error) {
	// The claims are unnested once, since a sweep may ask about a thousand names.
	return all[int64](ctx, r, `WITH claimed AS MATERIALIZED (SELECT unnest(names) AS name FROM reaper.claims)
		SELECT name FROM (SELECT DISTINCT unnest($1::bigint[]) AS name OFFSET 0) wanted
		WHERE CASE WHEN name IN (SELECT name FROM claimed) THEN (SELECT count(*) FROM reaper.tombstoned(ARRAY[name]))
			ELSE (SELECT count(*) FROM reaper.cleanups
				WHERE tombstones @> ARRAY[name] AND (token IS NULL OR lease_until IS NULL)) END > 0`,
		bigints(names))
}

// Linger keeps tombstones for 15 minutes more, as a delete may still arrive.
func (tx *Tx) Linger(ctx context.Context, names []int64) error {
	if len(names) == 0 {
		return nil
	}
	_, err := tx.exec(ctx, `INSERT INTO reaper.tombstones SELECT DISTINCT unnest($1::bigint[]), now() + interval '15m'`, bigints(names))
	return err
}

// ForgetLapsed removes the claims that were taken over or handed back, and a step's worth of old pins
// and tombstones. A pin stays a day past its end, for a purge that began before then.
func (db *DB) ForgetLapsed(ctx context.Context) error {
	if err := db.ForgetClaims(ctx, ""); err != nil {
		return err
	}
	_, err := db.exec(ctx, `
		WITH pins AS (DELETE FROM reaper.pins WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM reaper.pins WHERE until < now() - interval '1d' LIMIT $1 FOR UPDATE SKIP LOCKED)))
		DELETE FROM reaper.tombstones WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM reaper.tombstones WHERE until < now() LIMIT $1 FOR UPDATE SKIP LOCKED))`, step)
	return err
}
