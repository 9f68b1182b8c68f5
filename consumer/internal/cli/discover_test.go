package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/discover"
	"github.com/reaper/reaper/handlers"
)

func discoverShell(t *testing.T, schema string) (shell, *stacktest.TestBucket, *sqlx.DB) {
	url, bucket := stacktest.Database(t), stacktest.Bucket(t)
	db := sqlx.MustOpen("postgres", url)
	t.Cleanup(func() { _ = db.Close() })
	db.MustExec(schema)
	return shell{"REAPER_DATABASE_URL=" + url, "REAPER_S3_ENDPOINT=" + bucket.Endpoint,
		"REAPER_S3_ACCESS_KEY=" + bucket.AccessKey, "REAPER_S3_SECRET_KEY=" + bucket.SecretKey,
		"REAPER_RETENTION_ALLOW_SHORT=true", "REAPER_RETENTION_ORPHAN_AGE=1ms"}, bucket, db
}

func withConfig(t *testing.T, sh shell, text string) shell {
	path := filepath.Join(t.TempDir(), "reaper.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return append(slices.Clone(sh), "REAPER_CONFIG="+path)
}

// wantOrphans applies a configuration, and waits until a sweep finds exactly these keys.
func wantOrphans(t *testing.T, sh shell, configuration string, want ...string) {
	t.Helper()
	t.Log(configuration)
	sh = withConfig(t, sh, configuration)
	sh.run(t, "", "watch --apply").expect(t, 0)
	type sweepPlan struct {
		Candidates int
		List       []handlers.Finding
	}
	var plan sweepPlan
	var listed string
	stacktest.Eventually(t, "the orphans are old", func() bool {
		listed = sh.run(t, "", "sweep orphans --max-share 1 --json --list").expect(t, 0).stdout
		plan = parse[sweepPlan](t, listed)
		return plan.Candidates >= len(want)
	})
	for _, key := range want {
		if plan.Candidates != len(want) || !slices.ContainsFunc(plan.List, func(f handlers.Finding) bool { return f.Key == key }) {
			t.Fatalf("want the orphans %q, got %s", want, listed)
		}
	}
}

func TestDiscoverLeadsToACorrectSweep(t *testing.T) {
	t.Parallel()
	sh, bucket, _ := discoverShell(t, `
		CREATE TABLE active_storage_blobs (id bigserial PRIMARY KEY, key varchar, filename varchar);
		INSERT INTO active_storage_blobs (key) SELECT md5(n::text) FROM generate_series(1, 3000) n;
		INSERT INTO active_storage_blobs (key) VALUES ('lastblob');
		ANALYZE active_storage_blobs;
		CREATE SCHEMA "My App";
		CREATE TABLE "My App"."a.b: #c" ("user" text DEFAULT 'faces/it''s.png', "Cover" text);
		INSERT INTO "My App"."a.b: #c" VALUES ('faces/a.png', 'https://cdn.test/x/covers/a%20b.png?v=1'), ('', NULL);
		CREATE TABLE videos (id int PRIMARY KEY, extras jsonb) PARTITION BY HASH (id);
		CREATE TABLE videos_0 PARTITION OF videos FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		INSERT INTO videos VALUES (1, '{"file": "extras/e.vtt"}'), (2, NULL);
		CREATE VIEW blobs AS SELECT key FROM active_storage_blobs`)
	orphans := []string{"lostblob", "variants/lostblob/x", "media/faces/old.png", "videos/9/0.ts"}
	bucket.Put(orphans...)
	bucket.Put("lastblob", "variants/lastblob/x", "media/faces/a.png", "media/faces/it's.png", "covers/a b.png",
		"videos/1/0.ts", "videos/2/0.ts", "extras/e.vtt", "backups/db.sql")

	o := sh.run(t, "", "discover --buckets "+bucket.Name).expect(t, 0, `namespace: ""`, "# a missed column makes live objects",
		"backups/: excluded from sweeps", "videos.extras has keys inside", "active_storage_blobs.key")
	if strings.Contains(o.stdout, "videos_0") || strings.Contains(o.stdout, "name: blobs") {
		t.Errorf("a partition or a view was proposed:\n%s", o.stdout)
	}
	sh.run(t, "", "discover --timeout 1ms --buckets "+bucket.Name).expect(t, exitRefused, "time ran out")
	wantOrphans(t, sh, o.stdout, orphans...)
	if again := withConfig(t, sh, o.stdout).run(t, "", "discover").expect(t, 0); again.stdout != o.stdout {
		t.Errorf("a second run changed the configuration to:\n%s", again.stdout)
	}
}

func TestDiscoverKeepsSettingsAndSaysWhatItCouldNotRead(t *testing.T) {
	t.Parallel()
	sh, bucket, db := discoverShell(t, `CREATE TABLE docs (id int PRIMARY KEY, file text); CREATE TABLE busy (a text, b text);
		INSERT INTO docs VALUES (1, 'docs/a.pdf')`)
	sh.run(t, "", "discover --buckets "+bucket.Name).expect(t, exitRefused, "found no column")
	bucket.Put("media/docs/a.pdf", "media/docs/old.pdf", "static/site.css")
	result := parse[discover.Result](t, sh.run(t, "", "discover --json --buckets "+bucket.Name).expect(t, 0).stdout)
	if p := result.Buckets[0]; p.Namespace != "media/" || p.Sampled != 3 || p.Tables[0].Explains != 1 {
		t.Errorf("got %+v", p)
	}

	holder := db.MustBegin()
	holder.MustExec(`LOCK busy`)
	o := withConfig(t, sh, "buckets: [{name: "+bucket.Name+", unique_keys: true, conditional_deletes: false, "+
		`cdn: {provider: http, base_url: "http://127.0.0.1:1/", headers: ["X-Token: hunter2"]}}]`).run(t, "", "discover")
	must(t, holder.Rollback())
	o.expect(t, exitRefused, "# Could not read table busy", "unique_keys: true", "conditional_deletes: false", "_CDN_X_TOKEN")
	if strings.Contains(o.stdout+o.stderr, "hunter2") {
		t.Errorf("a secret was printed:\n%s", o.stdout)
	}
	wantOrphans(t, sh, sh.run(t, "", "discover --buckets "+bucket.Name).stdout, "media/docs/old.pdf")
}
