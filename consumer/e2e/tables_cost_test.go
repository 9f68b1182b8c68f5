package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/internal/tables"
	"github.com/reaper/reaper/store"
)

var (
	lookUpRows  = flag.Int("tables.rows", 10_000_000, "rows that BenchmarkTablesReferences looks among")
	deletedRows = flag.Int("tables.deleted", 1_000_000, "rows that BenchmarkTablesBulkDelete deletes at once")
	memoryWatch = flag.Duration("tables.watch", 40*time.Second, "how long BenchmarkTablesBulkDelete watches the service")
)

const watchedKey = "'media/' || file"

func mustBench(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// watchedTable runs SQL that creates the table "watched", and then installs its triggers and index.
func watchedTable(b *testing.B, database, create string) (*sqlx.DB, config.Config) {
	b.Helper()
	// No object is due during a benchmark, so storage only has to answer.
	storage := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		writeListing(rw, nil, false)
	}))
	b.Cleanup(storage.Close)
	cfg := config.Default()
	cfg.Database.URL = database
	cfg.S3.Endpoint, cfg.S3.AccessKey, cfg.S3.SecretKey = storage.URL, "any", "any"
	bucket := config.DefaultBucket("media")
	bucket.Namespace = ""
	bucket.Tables = []tables.Table{{Name: "watched", Key: watchedKey}}
	cfg.Buckets = []config.Bucket{bucket}
	_, err := consumer.Migrate(b.Context(), cfg)
	mustBench(b, err)
	db := sqlx.MustOpen("postgres", database)
	b.Cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(1)
	db.MustExec(create)
	operator, err := consumer.Open(cfg, zerolog.Nop())
	mustBench(b, err)
	defer operator.Close()
	_, err = operator.Watch(b.Context(), 5*time.Second)
	mustBench(b, err)
	return db, cfg
}

// twinTables is the SQL for the tables "watched" and "plain", with the same rows.
func twinTables(rows int) string {
	return fmt.Sprintf(`CREATE TABLE watched (id bigint PRIMARY KEY, file text, title text);
		CREATE TABLE plain (LIKE watched INCLUDING ALL);
		INSERT INTO watched SELECT i, i || '.jpg', 'title' FROM generate_series(1, %d) i;
		INSERT INTO plain TABLE watched; ANALYZE watched, plain`, rows)
}

func timed(db *sqlx.DB, statement string, args ...any) time.Duration {
	start := time.Now()
	db.MustExec(statement, args...)
	return time.Since(start)
}

func wantEvents(b *testing.B, db *sqlx.DB, want int) {
	b.Helper()
	var got int
	mustBench(b, db.Get(&got, `SELECT count(*) FROM reaper.outbox`))
	if got != want {
		b.Fatalf("the trigger enqueued %d events, want %d", got, want)
	}
}

func medianMillis(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// BenchmarkTablesStatement times committed statements of one row, with and without the trigger in turn.
func BenchmarkTablesStatement(b *testing.B) {
	const rounds = 1000
	server, err := devstack.StartPostgres(b.Context(), serverDir(b))
	mustBench(b, err)
	b.Cleanup(server.Stop)
	db, _ := watchedTable(b, server.URL("postgres"), twinTables(10_000+2*rounds*b.N))
	id := 0
	for _, commit := range []string{"on", "off"} {
		db.MustExec(`SET synchronous_commit = ` + commit)
		for _, test := range []struct{ name, statement string }{
			{"update", `UPDATE %s SET title = 'new' WHERE id = $1`},
			{"delete", `DELETE FROM %s WHERE id = $1`},
		} {
			times := map[string][]time.Duration{}
			sides := []string{"plain", "watched"}
			for i := range rounds * b.N {
				slices.Reverse(sides)
				for _, table := range sides {
					times[table] = append(times[table], timed(db, fmt.Sprintf(test.statement, table), id+i+1))
				}
			}
			plain, watched := medianMillis(times["plain"]), medianMillis(times["watched"])
			b.ReportMetric(plain, test.name+"-sync-"+commit+"-plain-ms")
			b.ReportMetric(watched/plain, test.name+"-sync-"+commit+"-ratio")
		}
		id += rounds * b.N
	}
	wantEvents(b, db, id)
}

// serverDir is a directory that the server's own account can reach, which b.TempDir is not.
func serverDir(b *testing.B) string {
	dir, err := os.MkdirTemp("", "reaper-bench-")
	mustBench(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(dir) })
	mustBench(b, os.Chmod(dir, 0o755))
	return dir
}

// BenchmarkTablesReferences times the query that asks a large table about 1,000 keys, half of them in use.
func BenchmarkTablesReferences(b *testing.B) {
	if *lookUpRows < 500 {
		b.Fatal("-tables.rows must be at least 500")
	}
	db, cfg := watchedTable(b, stacktest.Database(b), fmt.Sprintf(`CREATE UNLOGGED TABLE watched AS
		SELECT i || '.jpg' AS file FROM generate_series(1, %d) i`, *lookUpRows))
	db.MustExec(`ANALYZE watched`)
	query := tables.NewReferences(db, cfg.Buckets[0].Tables, 0).Keys
	app, err := store.OpenApplication(cfg.Database.URL, time.Minute)
	mustBench(b, err)
	defer app.Close()
	random := rand.New(rand.NewPCG(1, 1))
	var times []time.Duration
	for range 21 * b.N {
		var keys []string
		for i := range 500 {
			row := 1 + i*(*lookUpRows/500) + random.IntN(*lookUpRows/500)
			keys = append(keys, fmt.Sprintf("media/%d.jpg", row), fmt.Sprintf("media/%d.png", row))
		}
		start := time.Now()
		used, err := app.InUse(b.Context(), query, keys)
		mustBench(b, err)
		times = append(times, time.Since(start))
		if len(used) != 500 {
			b.Fatalf("%d keys are in use, want 500", len(used))
		}
	}
	b.ReportMetric(medianMillis(times), "median-ms")
	b.ReportMetric(slices.Max(times).Seconds()*1000, "slowest-ms")
}

// BenchmarkTablesBulkDelete deletes many rows in one statement, and watches the service's memory as it takes them in.
func BenchmarkTablesBulkDelete(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "reaper")
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "../../consumer/cmd/reaper").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	for _, rows := range []int{*deletedRows / 100, *deletedRows} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			db, cfg := watchedTable(b, stacktest.Database(b), twinTables(rows))
			plain := timed(db, `DELETE FROM plain`)
			watched := timed(db, `DELETE FROM watched`)
			wantEvents(b, db, rows)
			b.ReportMetric(plain.Seconds(), "plain-s")
			b.ReportMetric(watched.Seconds(), "watched-s")
			peak, cleanups := watchMemory(b, db, cfg, binary, rows)
			b.ReportMetric(float64(peak)*1024/1e6, "peak-resident-MB")
			b.ReportMetric(float64(cleanups), "cleanups")
		})
	}
}

// watchMemory runs the service as a process of its own until every row has its cleanup, or the time is up.
func watchMemory(b *testing.B, db *sqlx.DB, cfg config.Config, binary string, rows int) (peakKiB, cleanups int) {
	settings := filepath.Join(b.TempDir(), "reaper.yaml")
	yaml := fmt.Sprintf(`buckets: [{name: media, namespace: "", tables: [{name: watched, key: %q}]}]`, watchedKey)
	mustBench(b, os.WriteFile(settings, []byte(yaml), 0o600))
	service := exec.CommandContext(b.Context(), binary, "run", "--config", settings)
	service.Env = []string{"REAPER_DATABASE_URL=" + cfg.Database.URL, "REAPER_NATS_URL=" + stacktest.NATS(b).URL(),
		"REAPER_S3_ENDPOINT=" + cfg.S3.Endpoint, "REAPER_S3_ACCESS_KEY=any", "REAPER_S3_SECRET_KEY=any",
		"REAPER_LOG_LEVEL=error", "REAPER_HTTP_LISTEN=127.0.0.1:0"}
	service.Stderr = os.Stderr
	mustBench(b, service.Start())
	defer func() {
		_ = service.Process.Kill()
		_ = service.Wait()
	}()
	samples := time.NewTicker(time.Second)
	defer samples.Stop()
	for end := time.Now().Add(*memoryWatch); cleanups < rows && time.Now().Before(end); {
		<-samples.C
		mustBench(b, db.Get(&cleanups, `SELECT count(*) FROM reaper.cleanups`))
	}
	if cleanups == 0 {
		b.Fatal("the service recorded no cleanup")
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", service.Process.Pid))
	mustBench(b, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &peakKiB)
	mustBench(b, err)
	return peakKiB, cleanups
}
