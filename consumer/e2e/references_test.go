package e2e

import (
	"testing"
)

// The key lies under a prefix, so only the rounds ask about it.
func TestARowThatMovesBetweenTwoQueriesTablesKeepsItsKey(t *testing.T) {
	w := newWorld(t)
	w.db.MustExec(`CREATE TABLE documents (key text); CREATE TABLE drafts (key text); INSERT INTO drafts VALUES ('t1/f/used')`)
	// The first query waits for a lock, once it has its snapshot and is asked about that key.
	w.db.MustExec(`CREATE FUNCTION documents_among(keys text[]) RETURNS SETOF text LANGUAGE plpgsql STABLE AS $$ BEGIN
		IF 't1/f/used' = ANY (keys) THEN PERFORM pg_advisory_xact_lock_shared(7); END IF;
		RETURN QUERY SELECT key FROM documents WHERE key = ANY (keys);
	END $$`)
	w.cfg.Buckets[0].References = []string{`SELECT documents_among($1)`, `SELECT key FROM drafts WHERE key = ANY ($1)`}
	w.start()
	w.bucket.Put("t1/a", "t1/f/used", "t1/f/free")
	move := w.db.MustBegin()
	move.MustExec(`SELECT pg_advisory_xact_lock(7)`)
	tick()
	w.publish("file.deleted", `"file_id":"f","key":"t1/a","grace":"0s","derivatives":[{"prefix":"t1/f/"}]`)
	w.awaitRows("1", `SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
	move.MustExec(`INSERT INTO documents SELECT * FROM drafts; DELETE FROM drafts`)
	w.must(move.Commit())
	w.awaitStatus("f", "purged")
	w.wantKeys("t1/f/used")
}
