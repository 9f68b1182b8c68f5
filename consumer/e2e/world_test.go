package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// world is one test's own database, JetStream server and bucket. Change cfg before start.
type world struct {
	t      *testing.T
	cfg    config.Config
	bucket *stacktest.TestBucket
	db     *sqlx.DB
	nats   *devstack.NATS
	js     jetstream.JetStream
	fault  atomic.Pointer[fault]
}

// fault stands between Reaper and MinIO.
type fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// newWorld has no grace and no safety windows, so that deletions are due at once.
func newWorld(t *testing.T, options ...stacktest.BucketOption) *world {
	t.Helper()
	t.Parallel()
	return worldOn(t, stacktest.Database(t), options...)
}

func worldOn(t *testing.T, database string, options ...stacktest.BucketOption) *world {
	t.Helper()
	w := &world{t: t, cfg: config.Default(), bucket: stacktest.ChooseBucket(t, options...), nats: stacktest.NATS(t)}
	w.cfg.NATS.URL, w.cfg.Database.URL = w.nats.URL(), database
	w.cfg.S3.AccessKey, w.cfg.S3.SecretKey = w.bucket.AccessKey, w.bucket.SecretKey
	w.cfg.S3.Endpoint = stacktest.Proxy(t, w.bucket.Endpoint, func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if f := w.fault.Load(); f != nil && *f != nil {
			(*f)(rw, r, next)
			return
		}
		next.ServeHTTP(rw, r)
	})
	w.cfg.Buckets = []config.Bucket{{Name: w.bucket.Name, Namespace: "{tenant}/", Versions: "keep"}}
	w.cfg.Retention.Grace, w.cfg.Retention.UploadSafety, w.cfg.Retention.TranscodeSafety = 0, 0, 0
	w.cfg.Retention.AllowShort = true

	w.db = w.connect(database)
	nc, err := consumer.Connect(w.cfg.NATS)
	w.must(err)
	t.Cleanup(nc.Close)
	w.js, err = jetstream.New(nc)
	w.must(err)
	return w
}

func (w *world) connect(database string) *sqlx.DB {
	db := sqlx.MustOpen("postgres", database)
	w.t.Cleanup(func() { _ = db.Close() })
	return db
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) inject(f fault) { w.fault.Store(&f) }

func (w *world) log() zerolog.Logger {
	return zerolog.New(zerolog.NewTestWriter(w.t)).Level(zerolog.WarnLevel)
}

// process is one running service.
type process struct {
	*consumer.Service
	stop func()
}

// launch starts a service without waiting for it.
func (w *world) launch() process {
	w.t.Helper()
	cfg := w.cfg
	cfg.Buckets = slices.Clone(cfg.Buckets)
	s, err := consumer.New(cfg, w.log())
	w.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- s.Run(ctx) }()
	p := process{s, sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			w.t.Errorf("Run: %v", err)
		}
	})}
	w.t.Cleanup(p.stop)
	return p
}

func (w *world) start() process {
	w.t.Helper()
	p := w.launch()
	w.await("the service is ready", func() bool { return p.Ready(w.t.Context()) == nil })
	return p
}

func (w *world) operator() *consumer.Operator {
	w.t.Helper()
	o, err := consumer.Open(w.cfg, w.log())
	w.must(err)
	w.t.Cleanup(o.Close)
	return o
}

func (w *world) await(what string, cond func() bool) {
	w.t.Helper()
	stacktest.Eventually(w.t, what, cond)
}

// body wraps fields into an event, of tenant t1 unless they name one.
func body(fields string, args ...any) []byte {
	if fields = fmt.Sprintf(fields, args...); !strings.Contains(fields, `"tenant_id"`) {
		fields = strings.TrimSuffix(`"tenant_id":"t1",`+fields, ",")
	}
	return []byte("{" + fields + "}")
}

// publish stores an event whose fields are written as in JSON, without the braces.
func (w *world) publish(subject, fields string, args ...any) {
	w.t.Helper()
	w.publishRaw(&nats.Msg{Subject: subject, Data: body(fields, args...)})
}

func (w *world) publishRaw(m *nats.Msg) {
	w.t.Helper()
	_, err := w.js.PublishMsg(w.t.Context(), m)
	w.must(err)
}

// publishMany stores n events; %[1]d in fields is each one's number.
func (w *world) publishMany(n int, subject, fields string) {
	w.t.Helper()
	for i := range n {
		_, err := w.js.PublishAsync(subject, body(fields, i), jetstream.WithStallWait(time.Minute))
		w.must(err)
	}
	<-w.js.PublishAsyncComplete()
}

// unacked counts the events that intake has not finished with.
func (w *world) unacked() (n int) {
	w.t.Helper()
	for name := range w.js.StreamNames(w.t.Context()).Name() {
		if name == "REAPER_DONE" || name == "REAPER_WORK" || name == "REAPER_WITNESS" {
			continue
		}
		for _, durable := range []string{"reaper-keep", "reaper-delete"} {
			if c, err := w.js.Consumer(w.t.Context(), name, durable); err == nil {
				n += int(c.CachedInfo().NumPending) + c.CachedInfo().NumAckPending
			}
		}
	}
	return n
}

// applied waits until every stored event is acked. NumPending can be stale
// just after a publish, so it must read zero several times running.
func (w *world) applied() {
	w.t.Helper()
	zeros := 0
	w.await("every event is applied", func() bool {
		if zeros++; w.unacked() > 0 {
			zeros = 0
		}
		return zeros == 3
	})
}

// rows returns a query's rows, each as its columns joined by spaces.
func (w *world) rows(query string, args ...any) []string {
	w.t.Helper()
	var rows []string
	w.must(w.db.Select(&rows, `SELECT (SELECT string_agg(coalesce(value, '-'), ' ') FROM json_each_text(row_to_json(q))) FROM (`+query+`) q`, args...))
	return rows
}

func (w *world) text(query string, args ...any) string {
	w.t.Helper()
	return strings.Join(w.rows(query, args...), "; ")
}

func (w *world) want(expected, query string, args ...any) {
	w.t.Helper()
	if got := w.text(query, args...); got != expected {
		w.t.Fatalf("%s\n got: %s\nwant: %s", query, got, expected)
	}
}

func (w *world) awaitRows(expected, query string, args ...any) {
	w.t.Helper()
	var got string
	defer func() {
		if got != expected {
			w.t.Logf("last got %q; open cleanups: %s", got, w.text(`SELECT part, reason, detail FROM reaper.cleanups LIMIT 10`))
		}
	}()
	w.await(fmt.Sprintf("%s %v gives %q", query, args, expected), func() bool {
		got = w.text(query, args...)
		return got == expected
	})
}

const (
	statusOf = `SELECT status FROM reaper.file_status WHERE file_id = $1`
	usageOf  = `SELECT used_bytes, reserved_bytes, trashed_bytes FROM reaper.usage WHERE tenant_id = 't1'`
)

func (w *world) awaitStatus(file, status string) {
	w.t.Helper()
	w.awaitRows(status, statusOf, file)
}

// awaitWait waits until the one open cleanup of the named item waits for a reason.
func (w *world) awaitWait(name, reason string) {
	w.t.Helper()
	w.awaitRows(reason, `SELECT c.reason FROM reaper.cleanups c JOIN reaper.items i ON i.id = c.item_id WHERE i.name = $1`, name)
}

// idle waits until every event is applied and no cleanup is open.
func (w *world) idle() {
	w.t.Helper()
	w.applied()
	w.awaitRows("0", `SELECT count(*) FROM reaper.cleanups`)
}

func (w *world) wantKeys(keys ...string) {
	w.t.Helper()
	slices.Sort(keys)
	if got := w.bucket.Keys(); !slices.Equal(got, keys) {
		w.t.Fatalf("the bucket holds %d keys %q, want %q", len(got), got[:min(len(got), 20)], keys)
	}
}

// receipts reads the stored receipts of one type.
func (w *world) receipts(kind string) []events.Receipt {
	w.t.Helper()
	stream, err := w.js.Stream(w.t.Context(), "REAPER_DONE")
	w.must(err)
	var all []events.Receipt
	for seq := uint64(1); ; {
		m, err := stream.GetMsg(w.t.Context(), seq, jetstream.WithGetMsgSubject(events.ReceiptPrefix+kind))
		if err != nil {
			return all
		}
		r, err := events.DecodeReceipt(m.Data)
		w.must(err)
		all, seq = append(all, r), m.Sequence+1
	}
}

// receipt waits for the first receipt of a type about a file; "" is any.
func (w *world) receipt(kind, file string) (data events.ReceiptData) {
	w.t.Helper()
	w.await("a receipt "+kind+" for "+file, func() bool {
		return slices.ContainsFunc(w.receipts(kind), func(r events.Receipt) bool {
			data = r.Data
			return file == "" || r.Data.FileID == file
		})
	})
	return data
}

func (w *world) wantKept(r events.ReceiptData, kept ...string) {
	w.t.Helper()
	var got []string
	for _, k := range r.Kept {
		got = append(got, k.Key+" "+k.Reason)
	}
	if !slices.Equal(got, kept) || len(kept) > 0 && !r.Recoverable {
		w.t.Fatalf("the receipt keeps %q with recoverable %t, want %q", got, r.Recoverable, kept)
	}
}

// stamp is a JSON time, relative to now.
func stamp(d time.Duration) string {
	return `"` + time.Now().Add(d).UTC().Format(time.RFC3339Nano) + `"`
}

// tick returns once the clock is in a later millisecond, the finest that storage tells apart.
func tick() {
	for start := time.Now(); time.Since(start) < 2*time.Millisecond; {
		time.Sleep(time.Millisecond)
	}
}

func numbered(format string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf(format, i)
	}
	return keys
}

func isDelete(r *http.Request) bool {
	return r.Method == http.MethodDelete || r.URL.Query().Has("delete")
}
