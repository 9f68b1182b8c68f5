package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
)

// watchShell has a database with a table "files", and a bucket with the given entry under tables.
func watchShell(t *testing.T) (with func(entry string) shell, db *sqlx.DB) {
	url := stacktest.Database(t)
	db = sqlx.MustOpen("postgres", url)
	t.Cleanup(func() { _ = db.Close() })
	db.MustExec(`CREATE TABLE files (id int PRIMARY KEY, key text, name text UNIQUE, at timestamptz);
		INSERT INTO files VALUES (1, 'a', 'b')`)
	return func(entry string) shell {
		path := filepath.Join(t.TempDir(), "reaper.yaml")
		must(t, os.WriteFile(path, fmt.Appendf(nil, `buckets: [{name: media, namespace: "", tables: [%s]}]`, entry), 0o600))
		return shell{"REAPER_DATABASE_URL=" + url, "REAPER_CONFIG=" + path}
	}, db
}

func wantWatched(t *testing.T, db *sqlx.DB, triggers, indexes int) {
	t.Helper()
	var got struct{ Triggers, Indexes int }
	must(t, db.Get(&got, `SELECT (SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'reaper_watch%') AS triggers,
		(SELECT count(*) FROM pg_class WHERE relname LIKE 'reaper_watch%') AS indexes`))
	if got.Triggers != triggers || got.Indexes != indexes {
		t.Fatalf("got %+v, want %d triggers and %d indexes", got, triggers, indexes)
	}
}

func TestWatchAppliesChangesAndRemoves(t *testing.T) {
	t.Parallel()
	with, db := watchShell(t)
	sh := with(`{name: files, key: key, grace: 30d}`)
	sh.run(t, "", "watch").expect(t, exitUsage, "no reaper.enqueue")
	elsewhere := append(slices.Clone(sh), "REAPER_DATABASE_REFERENCES_URL="+strings.TrimPrefix(sh[0], "REAPER_DATABASE_URL="))
	elsewhere.run(t, "", "watch --apply --database.url "+stacktest.Database(t)).expect(t, exitUsage, "references alone")

	sh.run(t, "", "watch --apply").expect(t, 0, "Made the triggers on files for bucket media.", "Made the index on files for key.")
	sh.run(t, "", "watch --apply").expect(t, 0, "nothing to change")
	wantWatched(t, db, 2, 1)

	// The application's own index serves for this column.
	with(`{name: files, key: name}`).run(t, "", "watch --apply").expect(t, 0, "Dropped the earlier triggers on files.")
	wantWatched(t, db, 2, 0)

	holder := db.MustBegin()
	holder.MustExec(`UPDATE files SET at = now()`)
	sh.run(t, "", "watch --apply --lock-timeout 50ms").expect(t, exitFailed, "held the table for over 50ms")
	must(t, holder.Rollback())

	sh.run(t, "", "watch --remove").expect(t, 0, "Dropped")
	sh.run(t, "", "watch --remove").expect(t, 0, "nothing to change")
	wantWatched(t, db, 0, 0)

	// A migration runs the printed statements one by one, since an index is built outside a transaction.
	script := sh.run(t, "", "watch").expect(t, 0, "CREATE INDEX CONCURRENTLY").stdout
	wantWatched(t, db, 0, 0)
	before, index, _ := strings.Cut(script, "CREATE INDEX")
	index, _, _ = strings.Cut(index, ";")
	for range 2 {
		db.MustExec(before)
		db.MustExec("CREATE INDEX" + index)
	}
	// While it is repeated, other connections never find the table without its triggers.
	half, _, _ := strings.Cut(script, "CREATE TRIGGER")
	conn, err := db.Conn(t.Context())
	must(t, err)
	defer func() { _ = conn.Close() }()
	_, err = conn.ExecContext(t.Context(), half)
	must(t, err)
	wantWatched(t, db, 2, 1)
	_, err = conn.ExecContext(t.Context(), "ROLLBACK")
	must(t, err)
	sh.run(t, "", "watch --apply").expect(t, 0, "nothing to change")
}

func TestWatchNamesTheSettingThatIsWrong(t *testing.T) {
	t.Parallel()
	with, db := watchShell(t)
	for entry, want := range map[string]string{
		`{name: Files, key: key}`:                                   `table Files, setting name: the database has no table "Files"`,
		`{name: files, key: "key ||"}`:                              "table files, setting key: syntax error",
		`{name: files, key: path}`:                                  `table files, setting key: column "path" does not exist`,
		`{name: files, key: id}`:                                    "table files, setting key: operator does not exist: integer = text; it must yield text",
		`{name: files, key: "key || at"}`:                           "table files, setting key: functions in index expression must be marked IMMUTABLE",
		`{name: files, key: key, where: key}`:                       "table files, setting where: argument of WHERE must be type boolean",
		`{name: files, key: key, where: "at < now()"}`:              "table files, setting where: functions in index predicate must be marked IMMUTABLE",
		`{name: files, key: key, derivatives: [name, nothing]}`:     "table files, setting derivatives[1]: column",
		`{name: files, key: key, tenant: nobody}`:                   "table files, setting tenant: column",
		`{name: files, key: key, prefixes: ["'hls/' || id"]}`:       `table files, setting prefixes[0]: it yields "hls/1", but a prefix must end in "/"`,
		`{name: files, key: key, prefixes: ["'hls/' || 2 || '/'"]}`: "any_prefix",
		`{name: files}`:                                             "buckets[0].tables[0].key",
		`{name: a.b.c, key: key}`:                                   "buckets[0].tables[0].name",
		`{name: files, key: key, grace: soon}`:                      "buckets[0].tables[0].grace",
		``:                                                          "no bucket has tables",
	} {
		with(entry).run(t, "", "watch --apply").expect(t, exitUsage, want)
	}
	wantWatched(t, db, 0, 0)
}
