package e2e

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lib/pq"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// enqueueSQL calls reaper.enqueue with a body that an SQL expression gives.
func (w *world) enqueueSQL(subject, body string) {
	w.db.MustExec(`SELECT reaper.enqueue($1, (`+body+`)::jsonb)`, subject)
}

// padded is an SQL expression for an event of more than MaxEnqueuedBytes.
func padded(fields string) string {
	return fmt.Sprintf(`'%s'::jsonb || jsonb_build_object('padding', repeat('x', %d))`,
		body("%s", fields), store.MaxEnqueuedBytes)
}

func (w *world) limitMessages(name string, bytes int32) {
	w.t.Helper()
	s, err := w.js.Stream(w.t.Context(), name)
	w.must(err)
	settings := s.CachedInfo().Config
	settings.MaxMsgSize = bytes
	_, err = w.js.UpdateStream(w.t.Context(), settings)
	w.must(err)
}

// withMaxPayload moves the world to a server with another max_payload.
func (w *world) withMaxPayload(bytes int32) {
	w.t.Helper()
	w.nats = stacktest.NATS(w.t, func(o *server.Options) { o.MaxPayload = bytes })
	w.cfg.NATS.URL = w.nats.URL()
	nc, err := consumer.Connect(w.cfg.NATS)
	w.must(err)
	w.t.Cleanup(nc.Close)
	w.js, err = jetstream.New(nc)
	w.must(err)
}

func TestAFetchIsBoundedInBytesAndInCount(t *testing.T) {
	w := newWorld(t)
	w.withMaxPayload(4 << 20)
	w.must(consumer.EnsureStreams(t.Context(), w.js, w.cfg.NATS))
	for _, size := range []int{600_000, 600_000, 600_000, 3_000_000} {
		w.publishRaw(&nats.Msg{Subject: "file.deleted", Data: make([]byte, size)})
	}
	w.publishMany(stream.BatchEvents+1, "file.deleted", `"file_id":"f%d"`)
	from, err := w.js.CreateConsumer(t.Context(), "REAPER_EVENTS", jetstream.ConsumerConfig{MaxAckPending: -1})
	w.must(err)
	var counts []int
	for total := 0; total < 4+stream.BatchEvents+1; {
		batch, err := stream.Fetch(from, stream.BatchEvents)
		w.must(err)
		if len(batch) == 0 {
			t.Fatalf("nothing came after batches of %v", counts)
		}
		total += len(batch)
		counts = append(counts, len(batch))
	}
	// A busy server may end a batch early, so these are upper bounds.
	if counts[0] > 2 || counts[1] > 2 || slices.Max(counts) > stream.BatchEvents || len(counts) > 100 {
		t.Errorf("the batches have %v messages", counts)
	}
}

func TestAnOversizedEnqueuedEventBecomesANarrowDeadLetter(t *testing.T) {
	w := newWorld(t)
	w.withMaxPayload(2 * store.MaxEnqueuedBytes)
	w.bucket.Put("t1/restored", "t1/named", "t1/hls/1.ts", "t1/other", "t2/any", "t3/other")
	tick()
	_, err := consumer.Migrate(t.Context(), w.cfg)
	w.must(err)
	w.enqueueSQL("file.restored", padded(`"file_id":"restored"`))
	w.enqueueSQL("file.created", padded(`"file_id":"new","key":"t1/named","derivatives":[{"prefix":"t1/hls"}]`))
	w.enqueueSQL("file.created", padded(`"tenant_id":"t2","file_id":"many"`)+` || jsonb_build_object('derivatives',
		(SELECT jsonb_agg(jsonb_build_object('key', 't2/thumbs/' || n)) FROM generate_series(0, 10000) n))`)
	digests := w.text(`SELECT md5(body) FROM reaper.outbox ORDER BY id`)
	for file, key := range map[string]string{
		"restored": "t1/restored", "named": "t1/named", "below": "t1/hls/1.ts", "other": "t1/other",
		"any": "t2/any", "elsewhere": "t3/other",
	} {
		w.enqueueSQL("file.deleted", fmt.Sprintf(`'{"tenant_id":%q,"file_id":%q,"key":%q}'`, key[:2], file, key))
	}
	w.start()
	w.awaitStatus("other", "purged")
	w.awaitStatus("elsewhere", "purged")
	for _, file := range []string{"restored", "named", "below", "any"} {
		w.awaitWait(file, "unreadable_event")
	}
	w.wantKeys("t1/restored", "t1/named", "t1/hls/1.ts", "t2/any")
	w.want(digests, `SELECT md5(body) FROM reaper.dead_letters WHERE cause LIKE '%limit%8388608' ORDER BY sequence`)
	w.want("0", `SELECT count(*) FROM reaper.outbox`)

	plan := store.Plan{Artifacts: []store.Artifact{
		{Place: store.Place{Bucket: w.bucket.Name, Key: "t1/named"}},
		{Place: store.Place{Bucket: w.bucket.Name, Key: "t1/hls/", Prefix: true}},
	}}
	w.want("true", `SELECT names @> $1 FROM reaper.dead_letters WHERE file_id = 'new'`,
		pq.Int64Array(plan.Tombstones()))

	var id int64
	w.must(w.db.Get(&id, `SELECT id FROM reaper.dead_letters WHERE file_id = 'restored'`))
	if err := w.operator().Retry(t.Context(), id); err == nil || !strings.Contains(err.Error(), "8388608") {
		t.Errorf("a retry gave %v, want the limit", err)
	}
	letter, err := w.operator().DeadLetter(t.Context(), id)
	w.must(err)
	if len(letter.Body) > 0 || letter.Size <= store.MaxEnqueuedBytes {
		t.Errorf("%d of the body's %d bytes were loaded", len(letter.Body), letter.Size)
	}
	digest := sha256.New()
	w.must(w.operator().WriteBody(t.Context(), id, digest))
	w.want("true", `SELECT sha256(body) = $2 FROM reaper.dead_letters WHERE id = $1`, id, digest.Sum(nil))
	w.must(w.operator().Discard(t.Context(), id))
	w.awaitStatus("restored", "purged")
}

func TestAnEnqueuedEventThatNATSRefusesHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	full := jetstream.StreamConfig{Name: "FULL", Subjects: []string{"hold.released"},
		MaxBytes: 1, Discard: jetstream.DiscardNew}
	_, err := w.js.CreateStream(t.Context(), full)
	w.must(err)
	_, err = consumer.Migrate(t.Context(), w.cfg)
	w.must(err)
	w.enqueueSQL("hold.released", `'{"tenant_id":"t1","hold_id":"é"}'`)
	waiting := w.text(`SELECT * FROM reaper.outbox`)
	w.must(consumer.EnsureStreams(t.Context(), w.js, w.cfg.NATS))
	w.limitMessages("REAPER_EVENTS", 10_000)
	w.enqueueSQL("file.created", `jsonb_build_object('file_id', 'max_payload', 'padding', repeat('x', 2000000))`)
	w.enqueueSQL("file.created", `jsonb_build_object('file_id', 'max_msg_size', 'padding', repeat('x', 20000))`)
	w.enqueueSQL("file.created", `'{"tenant_id":"t1","file_id":"small","key":"t1/small"}'`)
	w.start()
	w.awaitRows("small", `SELECT file_id FROM reaper.file_status`)
	w.awaitRows(waiting, `SELECT * FROM reaper.outbox`)
	w.want("max_payload true; max_msg_size false",
		`SELECT file_id, cause LIKE '%max_payload is 1048576' FROM reaper.dead_letters ORDER BY sequence`)

	full.MaxBytes = -1
	_, err = w.js.UpdateStream(t.Context(), full)
	w.must(err)
	w.awaitRows("0", `SELECT count(*) FROM reaper.outbox`)
}

func TestAReceiptThatIsTooLargeIsCutToFit(t *testing.T) {
	const limit = 64 << 10
	for _, setting := range []string{"max_payload", "max_msg_size"} {
		t.Run(setting, func(t *testing.T) {
			w := newWorld(t)
			if setting == "max_payload" {
				w.withMaxPayload(limit)
			}
			w.start()
			if setting == "max_msg_size" {
				w.limitMessages("REAPER_DONE", limit)
			}
			outcome := events.Outcome{KeptCount: 1500, Recoverable: true}
			for _, key := range numbered("t1/thumbnails/%d.jpg", outcome.KeptCount) {
				outcome.Kept = append(outcome.Kept, events.Kept{Bucket: w.bucket.Name, Key: key, Reason: "referenced"})
			}
			var receipts []events.Receipt
			for _, data := range []events.ReceiptData{
				{FileID: "long", Outcome: &outcome},
				{FileID: "hopeless", Reason: strings.Repeat("x", limit)},
				{FileID: "later"},
			} {
				r := events.Receipt{ID: data.FileID, Type: "file.purged", Time: time.Now(), Data: data}
				receipts = append(receipts, r)
			}
			db, err := store.Open(w.cfg.Database.URL, 1)
			w.must(err)
			defer db.Close()
			w.must(db.InTx(t.Context(), store.Queue, func(tx *store.Tx) error {
				return tx.QueueReceipts(t.Context(), receipts)
			}))

			w.receipt("file.purged", "later")
			cut := w.receipt("file.purged", "long")
			n := len(cut.Kept)
			if n == 0 || n == 1500 || !slices.Equal(cut.Kept, outcome.Kept[:n]) || cut.KeptCount != 1500 {
				t.Errorf("the receipt lists %d of %d kept", n, cut.KeptCount)
			}
			w.awaitRows("0", `SELECT count(*) FROM reaper.receipts`)
			w.want("receipt hopeless", `SELECT stream FROM reaper.dead_letters`)
		})
	}
}
