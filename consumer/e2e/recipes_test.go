package e2e

import (
	"crypto/rand"
	"database/sql"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/reaper/reaper/consumer/internal/config"
)

// recipe returns code blocks of the integration guide.
func (w *world) recipe(heading, language string, count int) []string {
	w.t.Helper()
	return w.blocks("integration.md", heading, language, count)
}

// blocks returns the code blocks in one language under a heading of a page.
// Their number is checked, so that a new one cannot go untested.
func (w *world) blocks(name, heading, language string, count int) (blocks []string) {
	w.t.Helper()
	page, err := os.ReadFile("../../docs/" + name)
	w.must(err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) != count {
		w.t.Fatalf("%q has %d %s blocks, want %d", heading, len(blocks), language, count)
	}
	return blocks
}

// load reads YAML as the configuration file.
func (w *world) load(yaml string) config.Config {
	w.t.Helper()
	path := filepath.Join(w.t.TempDir(), "reaper.yaml")
	w.must(os.WriteFile(path, []byte(yaml), 0o600))
	flags := pflag.NewFlagSet("recipe", pflag.ContinueOnError)
	config.AddFlags(flags)
	cfg, _, err := config.Load(flags, []string{"REAPER_CONFIG=" + path}, 0)
	w.must(err)
	return cfg
}

// adopt takes from a recipe's YAML the settings that recipes speak of.
func (w *world) adopt(yaml string) {
	w.t.Helper()
	cfg := w.load(yaml)
	w.cfg.Purge.Enabled, w.cfg.Retention.SnapshotMaxAge = cfg.Purge.Enabled, cfg.Retention.SnapshotMaxAge
	for _, b := range cfg.Buckets {
		b.Name = w.bucket.Name
		w.cfg.Buckets = []config.Bucket{b}
	}
}

// drained waits until everything that was enqueued has been published and applied.
func (w *world) drained() {
	w.t.Helper()
	w.awaitRows("0", `SELECT count(*) FROM reaper.outbox`)
	w.applied()
}

func (w *world) filesRecipe() (table, trigger, backfill, settings string) {
	const heading = "An existing files table"
	blocks := w.recipe(heading, "sql", 3)
	return blocks[0], blocks[1], blocks[2], w.recipe(heading, "yaml", 1)[0]
}

func TestRecipeCoreEventsUnderTheGrants(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/videos/42.mp4", "t1/thumbs/42.jpg", "t1/hls/42/0.ts", "t1/staging/u7", "t1/hls/43/a1/0.ts", "t1/hls/43/a2/0.ts")
	tick()
	// Roles belong to the server, which tests share.
	role := "app_" + strings.ToLower(rand.Text())
	w.db.MustExec(`CREATE ROLE ` + role)
	w.db.MustExec(strings.ReplaceAll(w.recipe("Publishing from a transaction", "sql", 1)[0], "TO app", "TO "+role))
	w.db.MustExec(`SET LOCAL ROLE ` + role + `; SELECT reaper.pin('b', 'k', '1s'); TABLE reaper.file_status; TABLE reaper.live_shares; TABLE reaper.usage;` +
		w.recipe("The three core events", "sql", 1)[0])
	w.drained()
	w.idle()
	w.wantKeys("t1/hls/43/a2/0.ts")
}

func TestRecipeExistingFilesTable(t *testing.T) {
	w := newWorld(t)
	table, trigger, backfill, settings := w.filesRecipe()
	w.adopt(settings)
	w.start()
	w.bucket.Put("t1/a", "t1/b", "t1/c", "t1/d")
	tick()
	// Rails keeps its times without a zone.
	w.db.MustExec(table + `ALTER TABLE files ALTER created_at TYPE timestamp; INSERT INTO folders VALUES (1), (2);
		INSERT INTO files VALUES (1, 't1', 1, 't1/a', 1), (2, 't1', 1, 't1/b', 10), (3, 't1', 2, 't1/c', 100)`)
	w.db.MustExec(trigger)
	w.db.MustExec(backfill)
	w.db.MustExec(backfill)
	w.db.MustExec(`INSERT INTO files VALUES (4, 't1', 2, 't1/d', 1000)`)
	w.drained()
	w.want("1111 0 0", usageOf)

	w.db.MustExec(`BEGIN; DELETE FROM folders WHERE id = 2; ROLLBACK`)
	w.db.MustExec(`DELETE FROM folders WHERE id = 1`)
	w.drained()
	w.idle()
	w.want("1 purged; 2 purged; 3 active; 4 active", `SELECT file_id, status FROM reaper.file_status ORDER BY 1`)
	w.wantKeys("t1/c", "t1/d")

	// Only the query knows that this deletion is a mistake.
	w.publish("file.deleted", `"file_id":3`)
	w.wantKept(w.receipt("file.purged", "3"), "t1/c referenced")
	w.wantKeys("t1/c", "t1/d")

	w.bucket.Put("t1/e")
	w.db.MustExec(`UPDATE files SET key = 't1/e' WHERE id = 4`)
	w.await("the replaced key is gone", func() bool { return !w.bucket.Has("t1/d") })
	w.wantKeys("t1/c", "t1/e")
	w.want("0", `SELECT count(*) FROM reaper.dead_letters`)
}

func TestRecipeDeduplicatedBlobs(t *testing.T) {
	const blob = "t1/blobs/9f86d0"
	w := newWorld(t)
	table, trigger, _, settings := w.filesRecipe()
	blocks := w.recipe("Deduplicated blobs", "sql", 2)
	pin, attach := blocks[0], blocks[1]
	w.adopt(settings)
	w.start()
	w.db.MustExec(table + trigger)
	w.bucket.Put(blob)
	tick()
	w.db.MustExec(attach, 1, "t1", blob, 5)

	// The last file goes between the pin and the new reference.
	var pinned bool
	w.must(w.db.Get(&pinned, pin, w.bucket.Name, blob))
	if !pinned {
		t.Fatal("the pin was refused")
	}
	w.db.MustExec(`DELETE FROM files`)
	w.wantKept(w.receipt("file.purged", "1"), blob+" referenced")
	w.db.MustExec(attach, 2, "t1", blob, 5)
	w.awaitStatus("2", "active")
	w.wantKeys(blob)

	// A blob with no pin goes after its last file.
	w.bucket.Put("t1/blobs/60303a")
	tick()
	w.db.MustExec(`INSERT INTO files VALUES (3, 't1', NULL, 't1/blobs/60303a', 5), (4, 't1', NULL, 't1/blobs/60303a', 5); DELETE FROM files WHERE id = 3`)
	w.wantKept(w.receipt("file.purged", "3"), "t1/blobs/60303a referenced")
	w.db.MustExec(`DELETE FROM files WHERE id = 4`)
	w.await("the blob goes", func() bool { return !w.bucket.Has("t1/blobs/60303a") })
	w.wantKeys(blob)

	tx, err := w.db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	w.must(err)
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.Exec(pin, w.bucket.Name, blob); err == nil || !strings.Contains(err.Error(), "READ COMMITTED") {
		t.Fatalf("a pin under REPEATABLE READ: %v", err)
	}
}

func TestRecipeAFileThatIsOnlyAFolder(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.putBetween("t1/hls/42/index.m3u8", "t1/hls/42/0.ts", "t1/hls/42/720p/0.ts", "t1/hls/420/0.ts")
	w.publish("file.deleted", `"file_id":420,"derivatives":[{"prefix":"t1/hls/420/"}]`)
	w.db.MustExec(w.recipe("A file that is only a folder", "sql", 1)[0])
	w.wantKept(w.receipt("file.purged", "42"))
	w.awaitWait("420", "unregistered")
	w.wantKeys("t1/hls/420/0.ts")

	// A playlist that was written again keeps its folder.
	w.putBetween("t1/hls/420/index.m3u8")
	w.publish("file.created", `"file_id":420,"key":"t1/hls/420/index.m3u8"`)
	w.idle()
	w.wantKeys("t1/hls/420/0.ts", "t1/hls/420/index.m3u8")
}

func TestRecipeQuota(t *testing.T) {
	for field, want := range map[string]string{"size_bytes": "t1 890; t2 0", "released_bytes": "t1 900; t2 5"} {
		t.Run(field, func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.db.MustExec(strings.ReplaceAll(w.recipe("Quota in your own tables", "sql", 1)[0], "size_bytes", field))
			w.db.MustExec(`INSERT INTO quotas VALUES ('t1', 1000), ('t2', 5)`)
			w.publish("file.created", `"file_id":1,"key":"t1/a","size_bytes":100`)
			w.applied()
			for range 2 {
				w.publish("file.deleted", `"id":"e1","file_id":1`)
				w.publish("file.deleted", `"id":"e2","file_id":2,"key":"t1/b","size_bytes":10`)
				w.publish("file.deleted", `"id":"e3","file_id":3,"key":"t1/c"`)
				w.publish("file.deleted", `"id":"e4","tenant_id":"t2","file_id":1,"key":"t2/a","size_bytes":50`)
				w.idle()
				w.want(want, `SELECT * FROM quotas ORDER BY 1`)
			}
		})
	}
}

func TestRecipeAvatars(t *testing.T) {
	w := newWorld(t)
	blocks := w.recipe("Avatars", "sql", 2)
	w.adopt(w.recipe("Avatars", "yaml", 1)[0])
	w.start()
	w.db.MustExec(blocks[0] + `INSERT INTO users VALUES (1, 't1', NULL), (2, 't1', 't2/foreign'), (3, 't1', 't1/default'), (4, 't1', 't1/default')`)
	w.bucket.Put("t2/foreign", "t1/default")
	for _, c := range []struct {
		user      int
		seen, key string
		wins      bool
	}{
		{1, "", "t1/first", true}, {1, "t1/first", "t1/second", true}, {1, "t1/first", "t1/late", false},
		{2, "t2/foreign", "t1/own", true}, {3, "t1/default", "t1/personal", true},
	} {
		w.bucket.Put(c.key)
		var won bool
		w.must(w.db.QueryRow(blocks[1], "t1", c.user, sql.NullString{String: c.seen, Valid: c.seen != ""}, c.key).Scan(&won, new(sql.NullString)))
		if won != c.wins {
			t.Fatalf("%+v: won is %t", c, won)
		}
	}
	w.drained()
	w.awaitRows("referenced", `SELECT reason FROM reaper.cleanups`)
	w.wantKeys("t1/second", "t1/own", "t1/personal", "t1/default", "t2/foreign")
	w.want("0", `SELECT count(*) FROM reaper.dead_letters`)
}

func TestRecipeRolloutAndRollback(t *testing.T) {
	const reasons = `SELECT i.name, c.reason FROM reaper.cleanups c JOIN reaper.items i ON i.id = c.item_id ORDER BY 1`
	w := newWorld(t)
	table, trigger, backfill, _ := w.filesRecipe()
	blocks, settings := w.recipe("Rollout", "sql", 3), w.recipe("Rollout", "yaml", 2)
	list, report, rollback, off, on := blocks[0], blocks[1], blocks[2], settings[0], settings[1]
	w.bucket.Put("t1/old", "t1/new", "t1/last")
	tick()
	w.db.MustExec(table + `INSERT INTO files VALUES
		(1, 't1', NULL, 't1/old', 1, now() - interval '3 days'), (2, 't1', NULL, 't1/new', 1, now()), (3, 't1', NULL, 't1/last', 1, now())`)

	w.adopt(off)
	p := w.start()
	restart := func(settings string) {
		p.stop()
		w.adopt(settings)
		p = w.start()
	}
	w.db.MustExec(trigger + backfill)
	w.db.MustExec(`DELETE FROM files WHERE id IN (1, 2)`)
	w.awaitRows("1 paused; 2 paused", reasons)
	w.want("t1 1; t1 2", strings.TrimSuffix(list, ";\n")+", file_id")
	w.wantKeys("t1/old", "t1/new", "t1/last")

	w.db.MustExec(report, "nightly", time.Now().Add(-time.Hour), time.Now().Add(time.Hour))
	w.drained()
	restart(on)
	w.awaitRows("1 snapshot", reasons)
	w.wantKeys("t1/old", "t1/last")

	restart(off)
	w.db.MustExec(`DELETE FROM files`)
	w.awaitWait("3", "paused")
	w.db.MustExec(rollback)
	w.db.MustExec(`INSERT INTO files VALUES (4, 't1', NULL, 't1/unreported', 1)`)
	w.drained()
	restart(on)
	w.idle()
	w.want("1 active; 2 purged; 3 active", `SELECT file_id, status FROM reaper.file_status ORDER BY 1`)
	w.wantKeys("t1/old", "t1/last")
}
