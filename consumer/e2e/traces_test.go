package e2e

import (
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/propagation"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/events"
)

const publisherSpan = "b7ad6b7169203331"

// traceparent makes a trace id of one hex digit.
func traceparent(digit, flags string) string {
	return "00-" + strings.Repeat(digit, 32) + "-" + publisherSpan + "-" + flags
}

// tracedWorld sends its traces to handle. The environment is the whole process's, so it cannot run in parallel.
func tracedWorld(t *testing.T, handle http.HandlerFunc) *world {
	collector := httptest.NewServer(handle)
	t.Cleanup(collector.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "")
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	return worldOn(t, stacktest.Database(t))
}

// collector keeps each span as its trace's digit, its name, its outcome and its reason.
type collector struct {
	t     *testing.T
	mu    sync.Mutex
	spans []string
}

func (c *collector) receive(_ http.ResponseWriter, r *http.Request) {
	var request collectorpb.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = proto.Unmarshal(body, &request)
	}
	if err != nil {
		c.t.Errorf("read an export: %v", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, span := range resource.ScopeSpans[0].Spans {
			id := hex.EncodeToString(span.TraceId)
			if id != strings.Repeat(id[:1], 32) || hex.EncodeToString(span.ParentSpanId) != publisherSpan {
				c.t.Errorf("this span is no child of the publisher's: %v", span)
			}
			text := id[:1] + " " + span.Name
			for _, a := range span.Attributes {
				if a.Key == "reaper.outcome" || a.Key == "reaper.reason" {
					text += " " + a.Value.GetStringValue()
				}
			}
			c.spans = append(c.spans, text)
		}
	}
}

// take returns the distinct spans since the last call.
func (c *collector) take() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	spans := slices.Compact(slices.Sorted(slices.Values(c.spans)))
	c.spans = nil
	return slices.DeleteFunc(spans, func(s string) bool { return strings.HasSuffix(s, "intake_behind") })
}

func TestTheTraceReachesThePurgeAcrossARestart(t *testing.T) {
	c := &collector{t: t}
	w := tracedWorld(t, c.receive)
	wantSpans := func(want ...string) {
		t.Helper()
		if got := c.take(); !slices.Equal(got, want) {
			t.Errorf("got the spans %q, want %q", got, want)
		}
	}
	w.cfg.Purge.Enabled = false
	p := w.start()
	w.bucket.Put("t1/go", "t1/sql", "t1/unsampled", "t1/untraced")
	for file, parent := range map[string]string{"go": traceparent("a", "01"), "unsampled": traceparent("c", "00"), "untraced": ""} {
		ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": parent})
		w.must(events.NewPublisher(w.js).Publish(ctx, events.FileDeleted{Meta: events.Meta{TenantID: "t1"}, FileID: file, Key: "t1/" + file}))
	}
	w.db.MustExec(`SELECT reaper.enqueue('file.deleted', jsonb_build_object('specversion', '1.0', 'traceparent', $1::text, 'data', $2::jsonb))`,
		traceparent("b", "01"), string(body(`"file_id":"sql","key":"t1/sql"`)))
	w.awaitRows("4", `SELECT count(*) FROM reaper.cleanups WHERE reason = 'paused'`)
	p.stop()
	wantSpans("a apply file.deleted applied", "a purge file waiting paused", "b apply file.deleted applied", "b purge file waiting paused")

	w.cfg.Purge.Enabled = true
	w.inject(refuse(isDelete))
	p = w.start()
	w.awaitRows("4", `SELECT count(*) FROM reaper.cleanups WHERE attempts > 0`)
	w.inject(nil)
	w.idle()
	p.stop()
	w.wantKeys()
	wantSpans("a purge file failed storage_error", "a purge file purged", "b purge file failed storage_error", "b purge file purged")
}

func TestPurgesGoOnWhileTheCollectorHangs(t *testing.T) {
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "1")
	t.Setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
	// Neither timeout may come to the purge's aid.
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "3600000")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")
	hanging, release := context.WithCancel(t.Context())
	defer release()
	reached, reach := context.WithCancel(t.Context())
	defer reach()
	w := tracedWorld(t, func(http.ResponseWriter, *http.Request) {
		reach()
		<-hanging.Done()
	})
	w.start()
	ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": traceparent("a", "01")})
	var deletions []events.Event
	for _, key := range numbered("t1/%d", 10) {
		w.bucket.Put(key)
		deletions = append(deletions, events.FileDeleted{Meta: events.Meta{TenantID: "t1"}, FileID: key, Key: key})
	}
	w.must(events.NewPublisher(w.js).PublishAll(ctx, deletions))
	w.await("an export hangs", func() bool { return reached.Err() != nil })
	w.idle()
	w.wantKeys()
}
