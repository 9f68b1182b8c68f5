package store

import (
	"context"
	"slices"
)

// A pin must find every cleanup that has a tombstone for its key. An index entry for each key would cost
// more than the rest of the claim, and most tombstones end within seconds. So a cleanup that has a
// token and a lease, even a lapsed one, is found through reaper.claims, which has one row for a batch. Any
// other is found through an index: every pin reads all the claims, so cleanups that wait must not be among them.

// addClaims must follow every write that gives cleanups a lease, in the same transaction.
func (tx *Tx) addClaims(ctx context.Context, written []*Cleanup) error {
	byToken := map[string][]*Cleanup{}
	for _, c := range written {
		if c.Token != "" && !c.LeaseUntil.IsZero() {
			byToken[c.Token] = append(byToken[c.Token], c)
		}
	}
	for token, cleanups := range byToken {
		var ids, names []int64
		for _, c := range cleanups {
			ids = append(ids, c.ID)
			names = append(names, c.Tombstones...)
		}
		slices.Sort(names)
		_, err := tx.exec(ctx, `INSERT INTO reaper.claims VALUES ($1, $2::bigint[], $3::bigint[])`,
			token, bigints(ids), bigints(slices.Compact(names)))
		if err != nil {
			return err
		}
	}
	return nil
}

// ForgetClaims removes the claims of a token, or with "" of any, whose cleanups all have lost that token or its lease.
func (r Reader) ForgetClaims(ctx context.Context, token string) error {
	_, err := r.exec(ctx, `DELETE FROM reaper.claims WHERE ctid = ANY (ARRAY(SELECT ctid FROM reaper.claims k
		WHERE $1 IN ('', token) AND (SELECT true FROM unnest(k.cleanups) AS claimed (id)
			WHERE (SELECT token FROM reaper.cleanups WHERE id = claimed.id AND lease_until IS NOT NULL) = k.token
			LIMIT 1) IS NULL
		FOR UPDATE SKIP LOCKED))`, token)
	return err
}
