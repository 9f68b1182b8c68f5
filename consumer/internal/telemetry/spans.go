package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/reaper/reaper/handlers"
)

// tracer writes spans after the commit, each as long as its batch took. It
// starts no trace of its own: what has no traceparent gets no span.
type tracer struct {
	provider *sdktrace.TracerProvider
	spans    trace.Tracer
}

func (t *tracer) applied(began time.Time, arrivals []handlers.Arrival) {
	ended := time.Now()
	for _, a := range arrivals {
		if a.Traceparent == "" {
			continue
		}
		span := t.start(a.Traceparent, "apply "+subjectOf(a), trace.SpanKindConsumer, began)
		describe(span, attribute.String("reaper.outcome", string(a.Outcome)),
			attribute.String("reaper.tenant_id", a.Tenant), attribute.String("reaper.event_id", a.EventID))
		if a.Outcome == handlers.EventDead {
			span.SetStatus(codes.Error, "the event was refused; see `reaper dead list`")
		}
		span.End(trace.WithTimestamp(ended))
	}
}

func (t *tracer) attempted(began time.Time, attempts []handlers.Attempt) {
	ended := time.Now()
	for _, a := range attempts {
		if a.Plan.Trace == "" {
			continue
		}
		span := t.start(a.Plan.Trace, "purge "+string(a.Plan.Kind), trace.SpanKindInternal, began)
		describe(span, attribute.String("reaper.outcome", string(a.Outcome)), attribute.String("reaper.reason", a.Reason),
			attribute.String("reaper.pass", string(a.Plan.Pass)), attribute.String("reaper.tenant_id", a.Tenant),
			attribute.String("reaper.event_id", a.Plan.EventID), attribute.String("reaper.file_id", a.Plan.FileID))
		switch a.Outcome {
		case handlers.AttemptPurged:
			span.SetAttributes(attribute.Int64("reaper.objects_deleted", a.Objects),
				attribute.Int64("reaper.bytes_deleted", a.Bytes),
				attribute.Int("reaper.kept_count", len(a.Kept)))
		case handlers.AttemptFailed:
			span.SetStatus(codes.Error, "the attempt failed and will be repeated; see `reaper explain`")
		}
		span.End(trace.WithTimestamp(ended))
	}
}

// start leaves sampling to the provider, which by default follows the parent's flag.
func (t *tracer) start(traceparent, name string, kind trace.SpanKind, at time.Time) trace.Span {
	parent := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": traceparent})
	if !trace.SpanContextFromContext(parent).IsValid() {
		return trace.SpanFromContext(parent) // it records nothing
	}
	_, span := t.spans.Start(parent, name, trace.WithSpanKind(kind), trace.WithTimestamp(at))
	return span
}

// describe sets those of the texts that are not empty.
func describe(span trace.Span, texts ...attribute.KeyValue) {
	for _, text := range texts {
		if text.Value.AsString() != "" {
			span.SetAttributes(text)
		}
	}
}
