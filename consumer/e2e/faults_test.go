package e2e

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/events"
)

func refuse(when func(*http.Request) bool) fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if when(r) {
			http.Error(w, "<Error><Code>InternalError</Code></Error>", http.StatusInternalServerError)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func TestFailedDeleteStaysOpenAndFinishesLater(t *testing.T) {
	w := newWorld(t)
	w.inject(refuse(isDelete))
	w.start()
	w.bucket.Put("t1/a")
	w.publish("file.created", `"file_id":"a","key":"t1/a","size_bytes":3`)
	w.publish("file.deleted", `"file_id":"a"`)
	w.awaitStatus("a", "purging")
	w.awaitWait("a", "storage_error")
	w.want("3 0 3", usageOf)
	w.inject(nil)
	w.awaitStatus("a", "purged")
	w.wantKeys()
	w.want("0 0 0", usageOf)
}

func TestUnansweredCheckClaimsNothing(t *testing.T) {
	w := newWorld(t)
	w.inject(refuse(func(r *http.Request) bool { return r.Method == http.MethodHead }))
	w.start()
	w.bucket.Put("t1/a")
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.awaitWait("a", "storage_error")
	w.publish("file.restored", `"file_id":"a"`)
	w.awaitStatus("a", "active")
	w.wantKeys("t1/a")
}

func TestErrorForOneKeyHoldsOnlyItsFile(t *testing.T) {
	w := newWorld(t)
	w.must(ensureStreams(w))
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		for name, values := range answer.Header() {
			if name != "Content-Length" || !isDelete(r) {
				rw.Header()[name] = values
			}
		}
		rw.WriteHeader(answer.Code)
		_, _ = rw.Write(bytes.ReplaceAll(answer.Body.Bytes(), []byte("<Deleted><Key>t1/1.thumb</Key></Deleted>"),
			[]byte("<Error><Key>t1/1.thumb</Key><Code>InternalError</Code></Error>")))
	})
	w.bucket.Put(append(numbered("t1/%d", 3), numbered("t1/%d.thumb", 3)...)...)
	w.publishMany(3, "file.deleted", `"file_id":%[1]d,"key":"t1/%[1]d","derivatives":[{"key":"t1/%[1]d.thumb"}]`)
	w.start()
	w.awaitRows("purged; purging; purged", `SELECT status FROM reaper.file_status ORDER BY file_id`)
	w.wantKeys("t1/1") // the primary object waits for its derivative
	w.inject(nil)
	w.idle()
	w.wantKeys()
}

func TestRequestsAreFilledAcrossFiles(t *testing.T) {
	w := newWorld(t)
	w.cfg.Buckets[0].UniqueKeys = true
	var requests, keys atomic.Int64
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isDelete(r) {
			sent, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(sent))
			requests.Add(1)
			keys.Add(int64(bytes.Count(sent, []byte("<Key>"))))
		}
		next.ServeHTTP(rw, r)
	})
	w.must(ensureStreams(w))
	w.publishMany(500, "file.deleted", `"file_id":%[1]d,"key":"t1/%[1]d","derivatives":[{"key":"t1/%[1]d.thumb"}]`)
	w.start()
	w.idle()
	if keys.Load() != 1000 || requests.Load() > 20 {
		t.Fatalf("%d keys went in %d requests", keys.Load(), requests.Load())
	}
}

func TestNothingIsAckedOrDeletedWithoutPostgres(t *testing.T) {
	t.Parallel()
	pg := stacktest.OwnPostgres(t)
	w := worldOn(t, pg.URL("postgres"))
	running := w.start()
	w.bucket.Put("t1/a")
	pg.Stop()
	late := w.launch()
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.await("the event is delivered", func() bool {
		c, err := w.js.Consumer(t.Context(), "REAPER_EVENTS", "reaper-delete")
		return err == nil && c.CachedInfo().NumAckPending == 1
	})
	// Stopping waits for the attempt on that event to end.
	if running.Ready(t.Context()) == nil || late.Ready(t.Context()) == nil {
		t.Fatal("ready without a database")
	}
	running.stop()
	if w.unacked() == 0 {
		t.Fatal("the event was acked without a commit")
	}
	w.wantKeys("t1/a")

	w.must(pg.Start(t.Context()))
	w.await("the service is ready", func() bool { return late.Ready(t.Context()) == nil })
	w.awaitStatus("a", "purged")
	w.wantKeys()
}

func TestServiceOutlastsNATSAndItsOwnStreams(t *testing.T) {
	w := newWorld(t)
	w.nats.Stop()
	p := w.launch()
	w.must(w.nats.Start())
	purges := func(id string) {
		t.Helper()
		w.await("ready", func() bool { return p.Ready(t.Context()) == nil && w.js.Conn().IsConnected() })
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%[1]s"`, id)
		w.receipt(events.ReceiptFilePurged, id)
	}
	purges("after-start")
	w.nats.Stop()
	w.await("not ready", func() bool { return p.Ready(t.Context()) != nil })
	w.must(w.nats.Start())
	purges("after-restart")
	w.must(w.js.DeleteConsumer(t.Context(), "REAPER_EVENTS", "reaper-delete"))
	purges("after-consumer")
	w.must(w.js.DeleteStream(t.Context(), "REAPER_WORK"))
	purges("after-stream")
	w.want("4", `SELECT count(*) FROM reaper.audit WHERE action = 'file.purged'`)
}

func TestRestoreStoredDuringAnOutageWins(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.Grace = time.Hour
	first := w.start()
	w.bucket.Put("t1/a", "t1/b")
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.publish("file.deleted", `"file_id":"b","key":"t1/b"`)
	w.applied()
	w.cfg.Purge.Enabled = false
	first.stop()
	disabled := w.start()
	w.publish("file.deleted", `"file_id":"a","grace":"4s"`)
	w.publish("file.deleted", `"file_id":"b","grace":"4s"`)
	w.applied()
	disabled.stop()

	w.publishMany(5000, "file.created", `"file_id":%[1]d,"key":"t1/%[1]d"`)
	w.publish("file.restored", `"file_id":"a"`)
	w.awaitRows("true", `SELECT bool_and(purge_after < now()) FROM reaper.file_status`)
	w.cfg.Purge.Enabled = true
	w.start()
	w.awaitStatus("b", "purged")
	w.want("active", statusOf, "a")
	w.wantKeys("t1/a")
}

func TestNoClaimWhileARestoreIsInAnotherProcessesHands(t *testing.T) {
	w := newWorld(t)
	w.start().stop()
	w.bucket.Put("t1/a")
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.publish("file.restored", `"file_id":"a"`)
	keep, err := w.js.Consumer(t.Context(), "REAPER_EVENTS", "reaper-keep")
	w.must(err)
	held, err := keep.Next(jetstream.FetchMaxWait(time.Minute))
	w.must(err)
	w.start()
	w.awaitWait("a", "intake_behind")
	w.must(held.Nak())
	w.awaitStatus("a", "active")
	w.wantKeys("t1/a")
}

func TestLapsedLeaseIsTakenOverAndFinishesOnce(t *testing.T) {
	w := newWorld(t)
	w.cfg.Purge.Lease = 2 * time.Second
	var hang sync.Once
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if isDelete(r) {
			hang.Do(func() { _, _ = io.Copy(io.Discard, r.Body); <-r.Context().Done() })
		}
		next.ServeHTTP(rw, r)
	})
	w.start()
	w.start()
	w.bucket.Put("t1/a")
	w.publish("file.created", `"file_id":"a","key":"t1/a","size_bytes":3`)
	w.publish("file.created", `"file_id":"b","key":"t1/b","size_bytes":4`)
	w.publish("file.deleted", `"file_id":"a"`)
	w.idle()
	w.wantKeys()
	w.want("4 0 0", usageOf)
	w.want("1", `SELECT count(*) FROM reaper.audit WHERE action = 'file.purged'`)
}

func TestFailingAuditTriggerHoldsOnlyItsRow(t *testing.T) {
	w := newWorld(t)
	w.start().stop()
	w.db.MustExec(`CREATE FUNCTION boom() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
		CREATE TRIGGER boom AFTER INSERT ON reaper.audit FOR EACH ROW
		WHEN (NEW.action || (NEW.detail->>'file_id') IN ('file.purged1', 'file.soft_deleted2')) EXECUTE FUNCTION boom()`)
	w.publishMany(4, "file.deleted", `"file_id":%[1]d,"key":"t1/%[1]d"`)
	w.start()
	w.awaitRows("0 purged; 1 purging; 3 purged", `SELECT file_id, status FROM reaper.file_status ORDER BY 1`)
	w.want("2", `SELECT file_id FROM reaper.dead_letters`)
	w.db.MustExec(`DROP TRIGGER boom ON reaper.audit`)
	w.awaitStatus("1", "purged")
}

// A slow answer and a slow claim are each within their limits, and together outlast the evidence.
func TestKeyWrittenWhileTheBatchWasSlowIsKept(t *testing.T) {
	w := newWorld(t)
	w.bucket.Put("t1/a", "t1/a.thumb")
	written := time.Now()
	w.start().stop()
	w.duringClaim("a", `PERFORM pg_sleep(2.5)`)
	// Within the same second, a listing would follow the HEAD and see the new object.
	w.await("the next second", func() bool { return time.Now().Unix() > written.Unix() })
	var once sync.Once
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		if r.Method == http.MethodHead {
			once.Do(func() {
				w.bucket.Put("t1/a")
				<-time.After(2600 * time.Millisecond) // the fault: the answer about the old object comes late
			})
		}
		maps.Copy(rw.Header(), answer.Header())
		rw.WriteHeader(answer.Code)
		_, _ = rw.Write(answer.Body.Bytes())
	})
	w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"key":"t1/a.thumb"}]`)
	w.start()
	w.wantKept(w.receipt("file.purged", "a"), "t1/a rewritten", "t1/a.thumb rewritten")
	w.wantKeys("t1/a", "t1/a.thumb")
}
