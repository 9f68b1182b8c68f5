package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

func ensureStreams(w *world) error { return consumer.EnsureStreams(w.t.Context(), w.js, w.cfg.NATS) }

func TestBadEventsBecomeDeadLettersAndHoldNothingUp(t *testing.T) {
	w := newWorld(t)
	w.must(ensureStreams(w))
	bad := []struct{ field, body string }{
		{"", `{"file_id":`},
		{"", ""},
		{"size_bytes", `{"tenant_id":"t1","file_id":"x","size_bytes":"big"}`},
		{"file_id", `{"tenant_id":"t1","key":"t1/x"}`},
		{"key", `{"tenant_id":"t1","file_id":"x","key":"t1/\u0000"}`},
		{"key", "{\"tenant_id\":\"t1\",\"file_id\":\"x\",\"key\":\"t1/\xff\"}"},
		{"bucket", `{"tenant_id":"t1","file_id":"x","bucket":"other","key":"t1/x"}`},
		{"key", `{"tenant_id":"t1","file_id":"x","key":"t2/x"}`},
		{"key", `{"tenant_id":"t1","file_id":"x","key":"t1/` + strings.Repeat("k", 1022) + `"}`},
		{"derivatives[0].prefix", `{"tenant_id":"t1","file_id":"x","key":"t1/x","derivatives":[{"prefix":"t1/hls/"}]}`},
	}
	for _, b := range bad {
		w.publishRaw(&nats.Msg{Subject: "file.deleted", Data: []byte(b.body)})
	}
	w.bucket.Put("t1/good", "t1/x", "t2/x")
	w.publish("file.deleted", `"file_id":"good","key":"t1/good"`)
	w.start()
	w.idle()
	w.wantKeys("t1/x", "t2/x")
	letters, err := w.operator().Reports().Letters(t.Context(), store.LetterFilter{})
	if err != nil || len(letters) != len(bad) {
		t.Fatalf("%d dead letters, %v", len(letters), err)
	}
	for _, letter := range letters {
		d, err := w.operator().DeadLetter(t.Context(), letter.ID)
		w.must(err)
		b := bad[d.Sequence-1]
		if b.field != "" && d.Field != b.field || d.Cause == "" || string(d.Body) != b.body {
			t.Errorf("%q: field %q, cause %q, body %q", b.body, d.Field, d.Cause, d.Body)
		}
	}
}

func TestDeadLetterIsRetriedUnderANewConfigurationOrDiscarded(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/a", "t1/hls/0.ts")
	w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"prefix":"t1/hls"}]`)
	w.applied()
	w.publish("file.deleted", `"file_id":false`)
	w.applied()
	if _, refused := errors.AsType[*events.FieldError](w.operator().Retry(t.Context(), 1)); !refused {
		t.Fatal("a retry under the same configuration was not refused")
	}
	w.cfg.Buckets[0].AnyPrefix = true
	o := w.operator()
	w.must(o.Retry(t.Context(), 1))
	w.must(o.Discard(t.Context(), 2))
	if err := o.Retry(t.Context(), 2); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("retrying a discarded letter: %v", err)
	}
	w.idle()
	w.wantKeys()
	w.want("retried; discarded", `SELECT resolution FROM reaper.dead_letters ORDER BY id`)
}

func TestCloudEventsOnUpstreamStreams(t *testing.T) {
	w := newWorld(t)
	w.cfg.NATS.SubjectPrefix = "app"
	upstream := []jetstream.StreamConfig{
		{Name: "FILES", Subjects: []string{"app.file.*"}, AllowDirect: true},
		{Name: "JOBS", Subjects: []string{"app.transcode.>"}, Retention: jetstream.WorkQueuePolicy},
	}
	for _, cfg := range upstream {
		_, err := w.js.CreateStream(t.Context(), cfg)
		w.must(err)
	}
	w.bucket.Put("t1/a", "t1/b", "t1/out/x/0.ts", "t1/tmp")
	// A subject that Reaper filters out must not look like an event it has yet to apply.
	w.publish("app.file.viewed", `"file_id":"a"`)
	w.publishRaw(&nats.Msg{Subject: "app.file.deleted", Data: []byte("\ufeff" + `{"specversion":"1.0","id":"1","source":"s","type":"t",` + "\r\n" +
		`"data":{"tenant_id":"t1","file_id":"a","key":"t1/a"}}`)})
	w.publishRaw(&nats.Msg{Subject: "app.file.deleted", Data: body(`"file_id":"b","key":"t1/b"`),
		Header: nats.Header{"ce-specversion": {"1.0"}, "ce-id": {"2"}, "ce-source": {"s"}, "ce-type": {"t"}}})
	w.publish("app.transcode.failed", `"file_id":"c","attempt_id":"x","outputs":[{"prefix":"t1/out/x"}]`)
	w.start()
	w.publish("app.upload.abandoned", `"upload_id":"u","staging_key":"t1/tmp"`)
	w.idle()
	w.wantKeys()
	w.want("1; 2", `SELECT event_id FROM reaper.audit WHERE action = 'file.purged' ORDER BY 1`)
	files, err := w.js.Stream(t.Context(), "FILES")
	w.must(err)
	if cfg := files.CachedInfo().Config; !slices.Equal(cfg.Subjects, upstream[0].Subjects) || cfg.MaxAge != 0 {
		t.Fatalf("the upstream stream was changed: %+v", cfg)
	}
}

func TestProcessesStartTogetherAndShareTheWork(t *testing.T) {
	w := newWorld(t)
	w.cfg.Buckets[0].UniqueKeys = true
	var all []process
	for range 4 {
		all = append(all, w.launch())
	}
	w.await("all are ready", func() bool {
		return !slices.ContainsFunc(all, func(p process) bool { return p.Ready(t.Context()) != nil })
	})
	w.bucket.Put(numbered("t1/%d", 300)...)
	w.publish("file.created", `"file_id":"stays","key":"t1/stays","size_bytes":1`)
	for range 2 {
		w.publishMany(300, "file.created", `"id":"c%[1]d","file_id":%[1]d,"key":"t1/%[1]d","size_bytes":10`)
		w.publishMany(300, "file.deleted", `"id":"d%[1]d","file_id":%[1]d`)
	}
	w.idle()
	w.wantKeys()
	w.want("1 0 0", usageOf)
	w.want("300 3000", `SELECT count(*), sum((detail->>'released_bytes')::int) FROM reaper.audit WHERE action = 'file.purged'`)
}

func TestWaitingCleanupsHoldNoMessages(t *testing.T) {
	w := newWorld(t)
	w.start()
	work, err := w.js.Consumer(t.Context(), "REAPER_WORK", "reaper-purge")
	w.must(err)
	cfg := work.CachedInfo().Config
	cfg.MaxAckPending = 2
	_, err = w.js.UpdateConsumer(t.Context(), "REAPER_WORK", cfg)
	w.must(err)
	for i := range 5 {
		w.publish("file.deleted", `"file_id":"unknown%d"`, i)
		w.awaitWait(fmt.Sprint("unknown", i), "unregistered")
	}
	w.publishMany(1100, "file.deleted", `"file_id":%[1]d,"key":"t1/%[1]d","grace":"1h"`)
	w.publish("file.deleted", `"file_id":"due","key":"t1/due"`)
	w.awaitStatus("due", "purged")
}

// Each tenant gets the same events in its own order, with its own repeats,
// through two processes. The pure function has the same test over many more sets.
func TestOrderAndRepeatsGiveTheSameRows(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.Grace, w.cfg.Retention.UploadSafety = time.Hour, time.Hour
	w.start()
	w.start()
	story := []struct{ subject, fields string }{
		{"upload.started", `"upload_id":"u1","file_id":"a","staging_key":"T/tmp1","reserved_bytes":7`},
		{"file.created", `"file_id":"a","key":"T/a","size_bytes":5,"upload_id":"u1"`},
		{"share.created", `"file_id":"a","share_id":"s1"`},
		{"file.deleted", `"file_id":"a"`},
		{"file.restored", `"file_id":"a"`},
		{"share.created", `"file_id":"a","share_id":"s2"`},
		{"file.created", `"file_id":"a","key":"T/a","size_bytes":6`},
		{"file.created", `"file_id":"b","key":"T/b","size_bytes":10`},
		{"upload.started", `"upload_id":"u2","file_id":"b","staging_key":"T/tmp2","reserved_bytes":3`},
		{"share.created", `"file_id":"b","share_id":"s3"`},
		{"file.deleted", `"file_id":"b"`},
	}
	const tenants = 25
	random := rand.New(rand.NewPCG(1, 2))
	for n := range tenants {
		order := append(random.Perm(len(story)), random.Perm(len(story))[:5]...)
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, i := range order {
			w.publish(story[i].subject, `"tenant_id":"t%d","id":"e%d","time":"2020-01-01T00:00:%02[2]dZ",%s`, n, i,
				strings.ReplaceAll(story[i].fields, "T/", fmt.Sprintf("t%d/", n)))
		}
	}
	w.applied()
	w.want("a active - 25; b soft_deleted 10 25", `SELECT file_id, status, extract(second FROM deleted_at)::int, count(*) FROM reaper.file_status GROUP BY 1, 2, 3 ORDER BY 1`)
	w.want("s2 25", `SELECT share_id, count(*) FROM reaper.live_shares GROUP BY 1`)
	w.want("16 3 10 25", `SELECT used_bytes, reserved_bytes, trashed_bytes, count(*) FROM reaper.usage GROUP BY 1, 2, 3`)
	w.want("b 25; u1 25; u2 25", `SELECT name, count(*) FROM reaper.cleanups c JOIN reaper.items i ON i.id = item_id GROUP BY 1 ORDER BY 1`)
}
