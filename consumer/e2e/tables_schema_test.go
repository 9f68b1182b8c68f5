package e2e

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/reaper/reaper/internal/tables"
)

// caseless has a column in which 'a' equals 'A'. To storage they are two keys.
const caseless = `CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
	CREATE TABLE files (key text COLLATE caseless, thumb text COLLATE "POSIX");`

func TestKeysAreComparedByteForByteInAnyCollation(t *testing.T) {
	w := newWorld(t)
	w.db.MustExec(caseless + `INSERT INTO files VALUES ('t1/a', NULL), ('t1/A', NULL), ('t1/b', NULL), ('t1/c', 't1/thumb')`)
	for _, derivatives := range [][]string{nil, {"thumb"}} {
		w.cfg.Buckets[0].Tables = []tables.Table{{Name: "files", Key: "key", Derivatives: derivatives}}
		query := tables.NewReferences(w.db, w.cfg.Buckets[0].Tables, 0).Keys
		w.want("t1/A; t1/a", `SELECT k FROM (`+query+`) used (k) ORDER BY k COLLATE "C"`, "{t1/a,t1/A,t1/B}")
	}
	w.watch()
	for _, test := range []struct{ sql, want string }{
		{`UPDATE files SET key = 't1/B' WHERE key = 't1/b'`, "t1/b"},
		{`DELETE FROM files WHERE key = 't1/c'`, "t1/c t1/thumb"},
	} {
		if got := w.enqueuedBy(test.sql); got != test.want {
			t.Errorf("%s\n got %s\nwant %s", test.sql, got, test.want)
		}
	}
}

func TestTriggersFollowInheritanceAndARetypedColumn(t *testing.T) {
	w := newWorld(t)
	w.db.MustExec(`CREATE TABLE files (id int PRIMARY KEY, key varchar(100));
		CREATE TABLE pictures () INHERITS (files); CREATE TABLE videos () INHERITS (files)`)
	w.cfg.Buckets[0].Tables = []tables.Table{{Name: "files", Key: "key"}}
	w.watch()
	w.db.MustExec(`CREATE TABLE clips () INHERITS (pictures, videos)`)
	w.doctor().has("references database/triggers warning", "out of date").has("references database/indexes warning", "key")
	w.watch()
	w.doctor().has("references database/triggers ok", "up to date").lacks("references database/indexes", "")

	// Each is one call, so the connection that has planned the trigger also runs it after the ALTER.
	const replace = `INSERT INTO files VALUES (1, 't1/a'); UPDATE files SET key = 't1/b'; TRUNCATE files;`
	for _, test := range []struct{ sql, want string }{
		{`INSERT INTO pictures VALUES (1, 't1/a'); INSERT INTO clips VALUES (2, 't1/b'); DELETE FROM files`, "t1/a; t1/b"},
		{`INSERT INTO videos VALUES (1, 't1/a'); INSERT INTO clips VALUES (2, 't1/b'); TRUNCATE files`, "t1/a; t1/b"},
		{replace + `DELETE FROM reaper.outbox; ALTER TABLE files ALTER key TYPE text, ALTER id TYPE bigint;` + replace, "t1/a; t1/b"},
	} {
		if got := w.enqueuedBy(test.sql); got != test.want {
			t.Errorf("%s\n got %s\nwant %s", test.sql, got, test.want)
		}
	}
}

func TestAPrefixThatIsNoFolderKeepsTheBytes(t *testing.T) {
	w := newWorld(t)
	w.db.MustExec(`CREATE TABLE files (id int PRIMARY KEY); INSERT INTO files VALUES (7)`)
	w.cfg.Buckets[0].Tables = []tables.Table{{Name: "files", Prefixes: []string{`'t1/' || id || '_'`}}}
	w.bucket.Put("t1/7_small.jpg")
	tick()
	w.start()
	w.publish("object.superseded", `"key":"t1/7_small.jpg"`)
	w.awaitRows("referenced true", `SELECT reason, detail LIKE '%prefixes[0]%must end in%' FROM reaper.cleanups`)
	w.wantKeys("t1/7_small.jpg")
}

func TestRowsThatAPolicyHidesKeepTheirBytes(t *testing.T) {
	w := newWorld(t)
	// Roles belong to the server, which tests share.
	role := "reader_" + strings.ToLower(rand.Text())
	w.db.MustExec(`CREATE TABLE items (key text); INSERT INTO items VALUES ('t1/a'); ALTER TABLE items ENABLE ROW LEVEL SECURITY;
		CREATE ROLE ` + role + `; GRANT SELECT ON items TO ` + role)
	w.cfg.Buckets[0].Tables = []tables.Table{{Name: "items", Key: "key"}}
	w.cfg.Database.ReferencesURL = w.cfg.Database.URL + "&role=" + role
	w.bucket.Put("t1/a")
	tick()
	w.start()
	w.publish("object.superseded", `"key":"t1/a"`)
	w.awaitRows("referenced true", `SELECT reason, detail LIKE '%row-level security%' FROM reaper.cleanups`)
	w.wantKeys("t1/a")
	w.doctor().has("references database/tables error", "row-level security")

	// This is the search_path of a role called reaper.
	w.cfg.Database.ReferencesURL = w.cfg.Database.URL + "&search_path=reaper,public"
	w.doctor().has("references database/tables error", "Reaper's own")
}

func TestDefaultPrivilegesDoNotReachTheTriggersFunction(t *testing.T) {
	w := documentsWorld(t, 0)
	role := "guest_" + strings.ToLower(rand.Text())
	w.db.MustExec(`CREATE ROLE ` + role + `; ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT EXECUTE ON FUNCTIONS TO ` + role)
	w.watch()
	w.want("false", `SELECT has_function_privilege($1, oid, 'EXECUTE') FROM pg_proc WHERE proname LIKE 'reaper_watch%'`, role)
}
