package e2e

import (
	"fmt"
	"testing"
)

// Each change would fool one of the two ways in which a bucket's queries are asked.
func TestATableThatChangesBetweenTwoQueriesKeepsItsKey(t *testing.T) {
	const move = `INSERT INTO documents SELECT * FROM drafts; DELETE FROM drafts`
	const reload = `TRUNCATE drafts; INSERT INTO drafts VALUES ('t1/f/used')`
	for name, c := range map[string]struct{ during, change string }{
		"a row moves":         {"read committed", move},
		"a table is reloaded": {"repeatable read", reload},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.db.MustExec(`CREATE TABLE documents (key text); CREATE TABLE drafts AS SELECT 't1/f/used' AS key`)
			// The first query waits for a lock once it has its snapshot. The key lies under
			// a prefix, so only the rounds ask about it.
			w.db.MustExec(fmt.Sprintf(`CREATE FUNCTION documents_among(keys text[]) RETURNS SETOF text
				LANGUAGE plpgsql STABLE AS $$ BEGIN
					IF 't1/f/used' = ANY (keys) AND current_setting('transaction_isolation') = '%s' THEN
						PERFORM pg_advisory_xact_lock_shared(7);
					END IF;
					RETURN QUERY SELECT key FROM documents WHERE key = ANY (keys);
				END $$`, c.during))
			w.cfg.Buckets[0].References = []string{`SELECT documents_among($1)`, `SELECT key FROM drafts WHERE key = ANY ($1)`}
			w.start()
			w.bucket.Put("t1/a", "t1/f/used", "t1/f/free")
			application := w.db.MustBegin()
			application.MustExec(`SELECT pg_advisory_xact_lock(7)`)
			tick()
			w.publish("file.deleted", `"file_id":"f","key":"t1/a","derivatives":[{"prefix":"t1/f/"}]`)
			w.awaitRows("1", `SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
			application.MustExec(c.change)
			w.must(application.Commit())
			w.awaitStatus("f", "purged")
			w.wantKeys("t1/f/used")
		})
	}
}
