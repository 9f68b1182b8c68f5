package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/rs/zerolog"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
)

// generatedKey puts ten keys in each tenant's folder.
func generatedKey(i int) string { return fmt.Sprintf("t%07d/%08d", i/10, i) }

// generatedListing answers every request as a bucket of n old objects would answer a listing.
func generatedListing(n int) fault {
	return func(rw http.ResponseWriter, r *http.Request, _ http.Handler) {
		from := 0
		if _, last, ok := strings.Cut(r.URL.Query().Get("start-after"), "/"); ok {
			from, _ = strconv.Atoi(last)
			from++
		}
		var keys []string
		for i := from; i < min(from+1000, n); i++ {
			keys = append(keys, generatedKey(i))
		}
		writeListing(rw, keys, from+1000 < n)
	}
}

func writeListing(w io.Writer, keys []string, more bool) {
	fmt.Fprintf(w, `<ListBucketResult><IsTruncated>%t</IsTruncated><NextContinuationToken>next</NextContinuationToken>`, more)
	for _, key := range keys {
		fmt.Fprintf(w, `<Contents><Key>%s</Key><Size>1</Size><LastModified>2020-01-01T00:00:00.000Z</LastModified></Contents>`, key)
	}
	fmt.Fprint(w, `</ListBucketResult>`)
}

// BenchmarkSweep sweeps a generated listing against real Postgres, where a query names 19 keys in 20.
func BenchmarkSweep(b *testing.B) {
	for _, n := range []int{100_000, 1_000_000} {
		for _, apply := range []bool{false, true} {
			b.Run(fmt.Sprintf("keys=%d/apply=%t", n, apply), func(b *testing.B) {
				var peak uint64
				for range b.N {
					peak = max(peak, measureSweep(b, n, apply))
				}
				if b.ReportMetric(float64(peak)/1e6, "peak-heap-MB"); peak > 100e6 {
					b.Error("the heap passed 100 MB")
				}
			})
		}
	}
}

func measureSweep(b *testing.B, n int, apply bool) (peak uint64) {
	b.StopTimer()
	storage := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { generatedListing(n)(rw, r, nil) }))
	defer storage.Close()
	cfg := config.Default()
	cfg.Database.URL, cfg.S3.Endpoint, cfg.S3.AccessKey, cfg.S3.SecretKey = stacktest.Database(b), storage.URL, "any", "any"
	cfg.Buckets = []config.Bucket{config.DefaultBucket("media")}
	cfg.Buckets[0].References = []string{`SELECT key FROM used WHERE key = ANY($1)`}
	if _, err := consumer.Migrate(b.Context(), cfg); err != nil {
		b.Fatal(err)
	}
	db := sqlx.MustOpen("postgres", cfg.Database.URL)
	defer db.Close()
	db.MustExec(fmt.Sprintf(`CREATE TABLE used AS SELECT to_char(i / 10, '"t"FM0000000/') || to_char(i, 'FM00000000') AS key
		FROM generate_series(0, %d) i WHERE i %% 20 > 0; CREATE INDEX ON used (key); ANALYZE used`, n-1))
	operator, err := consumer.Open(cfg, zerolog.Nop())
	if err != nil {
		b.Fatal(err)
	}
	defer operator.Close()
	runtime.GC()

	b.StartTimer()
	r, err := operator.SweepOrphans(b.Context(), handlers.Sweep{Bucket: "media", MaxShare: 0.1, Apply: apply, Grace: cfg.Retention.Grace,
		Progress: func(context.Context, handlers.SweepProgress) error {
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			peak = max(peak, stats.HeapSys)
			return nil
		}})
	b.StopTimer()
	if err != nil || r.Scanned != n || r.Candidates != n/20 || apply && r.Recorded != n/20 {
		b.Fatalf("%v: scanned %d, found %d, recorded %d", err, r.Scanned, r.Candidates, r.Recorded)
	}
	return peak
}
