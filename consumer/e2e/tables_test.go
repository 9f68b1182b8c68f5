package e2e

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/internal/tables"
)

// documents is the table of the example in docs/tables.md.
const documents = `CREATE TABLE folders (id bigint PRIMARY KEY);
	CREATE TABLE documents (id bigint PRIMARY KEY, file text, title text, deleted_at timestamp,
		folder_id bigint REFERENCES folders ON DELETE CASCADE);`

// documentsWorld has that example's settings, with another grace.
func documentsWorld(t *testing.T, grace time.Duration) *world {
	t.Helper()
	w := newWorld(t)
	w.adopt(w.blocks("tables.md", "Describe a table", "yaml", 1)[0])
	w.cfg.Buckets[0].Tables[0].Grace = &grace
	w.cfg.Retention.OrphanAge = time.Millisecond
	w.db.MustExec(documents)
	return w
}

func (w *world) watch() []tables.Change {
	w.t.Helper()
	made, err := w.operator().Watch(w.t.Context(), 5*time.Second)
	w.must(err)
	return made
}

// enqueuedBy runs SQL and returns each event that it enqueued, as its key and derivatives. No service may be running.
func (w *world) enqueuedBy(sql string) string {
	w.t.Helper()
	w.db.MustExec(`DELETE FROM reaper.outbox`)
	w.db.MustExec(sql)
	return w.text(`SELECT concat_ws(' ', left(b->>'key', 30),
		(SELECT string_agg(coalesce(d->>'key', d->>'prefix'), ' ') FROM jsonb_array_elements(b->'derivatives') d))
		FROM (SELECT body::jsonb AS b FROM reaper.outbox) events ORDER BY 1`)
}

func TestTriggersReportWhatARowLetsGo(t *testing.T) {
	w := documentsWorld(t, 0)
	w.watch()
	// Roles belong to the server, which tests share.
	role := "app_" + strings.ToLower(rand.Text())
	w.db.MustExec(`CREATE ROLE ` + role + `; GRANT ALL ON documents TO ` + role)
	const all = "media/a thumbs/1.jpg hls/1/"
	for _, test := range []struct{ sql, want string }{
		{`DELETE FROM documents`, all},
		{`DELETE FROM folders`, all},
		{`TRUNCATE documents`, all},
		{`TRUNCATE folders CASCADE`, all},
		{`UPDATE documents SET deleted_at = now()`, all},
		{`UPDATE documents SET file = ''`, all},
		{`UPDATE documents SET file = NULL`, all},
		{`UPDATE documents SET file = 'b'`, "media/a"},
		{`UPDATE documents SET id = 2`, "hls/1/ hls/1/; thumbs/1.jpg"},
		{`INSERT INTO documents VALUES (1, 'b') ON CONFLICT (id) DO UPDATE SET file = excluded.file`, "media/a"},
		{`SET LOCAL ROLE ` + role + `; DELETE FROM documents`, all},
		{`SET LOCAL search_path = ''; DELETE FROM public.documents`, all},
		{`BEGIN; DELETE FROM documents; ROLLBACK`, ""},
		{`UPDATE documents SET title = 'new'`, ""},
		{`UPDATE documents SET file = 'a'`, ""},
		{`INSERT INTO documents VALUES (2, 'b', '', now()); DELETE FROM documents WHERE id = 2`, ""},
		{`INSERT INTO documents VALUES (2, 'b', '', now()); UPDATE documents SET deleted_at = NULL`, ""},
		{`INSERT INTO documents VALUES (2, ''), (3, NULL); DELETE FROM documents WHERE id > 1`, ""},
		{`INSERT INTO documents VALUES (2, '../x'); DELETE FROM documents WHERE id = 2`, "media/../x thumbs/2.jpg hls/2/"},
		// Random text does not compress, so an index that took it would refuse it.
		{`INSERT INTO documents SELECT 2, repeat('x', 30) || string_agg(md5(i::text), '') FROM generate_series(1, 9999) i;
			DELETE FROM documents WHERE id = 2`, "media/" + strings.Repeat("x", 24) + " thumbs/2.jpg hls/2/"},
		{`ALTER TABLE documents RENAME file TO path; DELETE FROM documents; TRUNCATE documents`, ""},
	} {
		w.db.MustExec(`DELETE FROM documents; DELETE FROM folders; INSERT INTO folders VALUES (1);
			INSERT INTO documents VALUES (1, 'a', 'title', NULL, 1)`)
		if got := w.enqueuedBy(test.sql); got != test.want {
			t.Errorf("%s\n got %s\nwant %s", test.sql, got, test.want)
		}
	}
	w.doctor().has("references database/tables error", `column "file" does not exist`)
}

func TestTriggersOnPartitionsOddNamesAndNamespaces(t *testing.T) {
	w := newWorld(t)
	w.db.MustExec(`CREATE SCHEMA "My App";
		CREATE TABLE "My App"."Odd"";Files" (year int, "Key" text, "old" text) PARTITION BY LIST (year);
		CREATE TABLE y1 PARTITION OF "My App"."Odd"";Files" FOR VALUES IN (1);
		CREATE TABLE y2 PARTITION OF "My App"."Odd"";Files" FOR VALUES IN (2);
		CREATE VIEW odd AS TABLE "My App"."Odd"";Files"`)
	w.cfg.Buckets[0].Namespace = "ws/{tenant}-x/"
	w.cfg.Buckets[0].Tables = []tables.Table{{Name: `My App."Odd"";Files"`, Key: `"Key" -- a comment`, Derivatives: []string{"old"}}}
	w.watch()
	for _, test := range []struct{ sql, want string }{
		{`DELETE FROM odd`, "ws/t1-x/a; ws/t2-x/b; ws/t3-x/c"},
		{`DELETE FROM y1`, "ws/t1-x/a"},
		{`TRUNCATE y2`, "ws/t2-x/b; ws/t3-x/c"},
		{`TRUNCATE "My App"."Odd"";Files"`, "ws/t1-x/a; ws/t2-x/b; ws/t3-x/c"},
	} {
		w.db.MustExec(`DELETE FROM odd; INSERT INTO odd VALUES (1, 'ws/t1-x/a', NULL), (2, 'ws/t2-x/b', 'ws/t3-x/c'),
			(1, 'elsewhere/a', NULL), (1, 'ws/t1/a', NULL), (1, 'ws/-x/a', NULL), (1, 'ws/t1-x/', '')`)
		if got := w.enqueuedBy(test.sql); got != test.want {
			t.Errorf("%s\n got %s\nwant %s", test.sql, got, test.want)
		}
	}
	w.want("t1; t2; t3", `SELECT body::jsonb->>'tenant_id' FROM reaper.outbox ORDER BY 1`)

	// Postgres gives a new partition the trigger for rows, but not that for TRUNCATE.
	w.db.MustExec(`CREATE TABLE y3 PARTITION OF "My App"."Odd"";Files" FOR VALUES IN (3)`)
	w.doctor().has("references database/triggers warning", "out of date").lacks("references database/indexes", "")
	w.watch()
	w.doctor().has("references database/triggers ok", "up to date").lacks("references database/indexes", "")
	if got := w.enqueuedBy(`INSERT INTO odd VALUES (3, 'ws/t1-x/d'); TRUNCATE y3`); got != "ws/t1-x/d" {
		t.Errorf("truncating the new partition gave %q", got)
	}
}

func TestObjectsGoWithTheirRowsAndStayWithThem(t *testing.T) {
	w := documentsWorld(t, 0)
	w.watch()
	w.bucket.Put("media/gone", "thumbs/1.jpg", "hls/1/0.ts", "hls/10/0.ts",
		"media/old", "media/new", "thumbs/2.jpg", "media/shared", "media/back", "hls/5/0.ts", "media/soft", "media/last")
	tick()
	w.db.MustExec(`INSERT INTO documents VALUES (1, 'gone'), (2, 'old'), (3, 'shared'), (4, 'shared'), (5, 'back'), (6, 'soft'),
		(7, '../unsafe'), (8, 'last')`)
	w.db.MustExec(`DELETE FROM documents WHERE id IN (1, 3, 7); UPDATE documents SET file = 'new' WHERE id = 2`)
	for range 3 {
		w.db.MustExec(`DELETE FROM documents WHERE id = 5; UPDATE documents SET deleted_at = now() WHERE id = 6`)
		w.db.MustExec(`INSERT INTO documents VALUES (5, 'back'); UPDATE documents SET deleted_at = NULL WHERE id = 6`)
	}
	w.start()
	w.drained()
	w.awaitRows("referenced 3", `SELECT reason, count(*) FROM reaper.cleanups GROUP BY 1`)
	w.wantKeys("hls/10/0.ts", "media/new", "thumbs/2.jpg", "media/shared", "media/back", "hls/5/0.ts", "media/soft", "media/last")
	w.want("1", `SELECT count(*) FROM reaper.dead_letters`)

	w.db.MustExec(`DELETE FROM documents WHERE id IN (4, 5, 6)`)
	w.drained()
	w.idle()
	w.wantKeys("hls/10/0.ts", "media/new", "thumbs/2.jpg", "media/last")

	// A query that can no longer be answered keeps the bytes.
	w.db.MustExec(`ALTER TABLE documents RENAME file TO path`)
	w.publish("object.superseded", `"key":"media/last"`)
	w.awaitRows("referenced true", `SELECT reason, detail LIKE '%"file" does not exist%' FROM reaper.cleanups`)
	w.wantKeys("hls/10/0.ts", "media/new", "thumbs/2.jpg", "media/last")
}

func TestARowProtectsUnderAPurgedPrefixButAKeyProtectsNoFolder(t *testing.T) {
	w := newWorld(t)
	w.db.MustExec(`CREATE TABLE files (key text); INSERT INTO files VALUES ('t1/7/used'), ('t1/7'), ('t1/7/')`)
	w.cfg.Buckets[0].Tables = []tables.Table{{Name: "files", Key: "key"}}
	w.bucket.Put("t1/a", "t1/7/used", "t1/7/unused")
	tick()
	w.start()
	w.publish("object.superseded", `"key":"t1/a","owner":7,"derivatives":[{"prefix":"t1/7/"}]`)
	w.wantKept(w.receipt("object.purged", ""), "t1/7/used referenced")
	w.wantKeys("t1/7/used")
}

func TestAnExpressionThatIsNotImmutableKeepsTheBytes(t *testing.T) {
	w := newWorld(t)
	w.db.MustExec(`CREATE TABLE files (key text, expires timestamptz)`)
	w.cfg.Buckets[0].Tables = []tables.Table{{Name: "files", Key: "key", Where: "expires > now()"}}
	w.bucket.Put("t1/a")
	tick()
	w.start()
	w.publish("object.superseded", `"key":"t1/a"`)
	w.awaitRows("referenced true", `SELECT reason, detail LIKE '%table files, setting where%IMMUTABLE%' FROM reaper.cleanups`)
	w.wantKeys("t1/a")
}

func TestWhatNoTriggerSawWaitsTheLongestGrace(t *testing.T) {
	w := documentsWorld(t, time.Hour)
	// In another database the tables are references alone.
	w.cfg.Database.ReferencesURL, w.cfg.Database.URL = w.cfg.Database.URL, stacktest.Database(t)
	app := w.db
	w.db = w.connect(w.cfg.Database.URL)
	w.bucket.Put("media/kept", "hls/1/a/0.ts", "media/orphan")
	tick()
	app.MustExec(`INSERT INTO documents VALUES (1, 'kept')`)
	w.start()
	w.doctor().works().has("references database/triggers warning", "references alone").
		has("references database/indexes warning", "prefixes[0]")

	w.wantSwept(handlers.Sweep{Apply: true, MaxShare: 1}, "orphan media/orphan")
	w.publish("object.superseded", `"key":"media/kept"`)
	w.wantKept(w.receipt("object.purged", ""), "media/kept referenced")
	app.MustExec(`DELETE FROM documents`)
	w.awaitRows("grace true; grace true", `SELECT reason, deadline > now() + interval '55 minutes' FROM reaper.cleanups`)
	w.wantKeys("media/kept", "hls/1/a/0.ts", "media/orphan")
}
