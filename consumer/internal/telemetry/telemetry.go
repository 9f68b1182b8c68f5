// Package telemetry turns what the handlers commit into Prometheus metrics and
// OpenTelemetry spans. It is the service's own, and may import handlers, store and events.
package telemetry

import (
	"cmp"
	"context"
	"net/http"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/reaper/reaper/handlers"
)

// version is set by the linker in builds that have no module or Git information.
var version string

// Version is the version of this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version)
	}
	return version
}

// Process is what a scrape asks the service. Nothing is asked between scrapes.
type Process struct {
	PurgeEnabled bool
	Ready        func(context.Context) error
	Status       func(context.Context) Status
	// Concurrency gives, for each bucket in order, how many storage requests may be in flight.
	Concurrency []func() int
}

// Telemetry is one service's instruments. It is a [handlers.Observer].
type Telemetry struct {
	registry *prometheus.Registry
	counters *counters
	// tracer is nil while traces are off.
	tracer *tracer
}

// New makes no connection. The environment says whether and where to send traces.
func New(p Process, log zerolog.Logger) *Telemetry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		&deployment{status: onDemand[Status]{read: p.Status, keep: statusAge}})

	add := promauto.With(registry)
	add.NewGauge(prometheus.GaugeOpts{Name: "reaper_build_info", Help: "Always 1; the labels name the build.",
		ConstLabels: prometheus.Labels{"version": Version(), "goversion": runtime.Version()}}).Set(1)
	add.NewGauge(prometheus.GaugeOpts{Name: "reaper_purge_enabled", Help: "1 if this process has purge.enabled set."}).Set(oneIf(p.PurgeEnabled))
	ready := &onDemand[bool]{read: func(ctx context.Context) bool { return p.Ready(ctx) == nil }}
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "reaper_ready", Help: "1 while this process is consuming, as /readyz tells."},
		func() float64 { return oneIf(ready.get()) })
	// A scrape needs no token, so a bucket goes by its place in the settings and not by its name.
	for index, limit := range p.Concurrency {
		add.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "reaper_storage_concurrency", Help: "Requests that this process may now have in flight to a bucket.",
			ConstLabels: prometheus.Labels{"bucket_index": strconv.Itoa(index)},
		}, func() float64 { return float64(limit()) })
	}

	t := &Telemetry{registry: registry, counters: newCounters(add)}
	var err error
	if t.tracer, err = newTracer(log); err != nil {
		log.Error().Err(err).Msg("traces are off")
	}
	return t
}

// Handler serves the metrics.
func (t *Telemetry) Handler() http.Handler {
	return promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{})
}

// Applied records the events of one committed transaction.
func (t *Telemetry) Applied(began time.Time, arrivals []handlers.Arrival) {
	t.counters.applied(time.Since(began), arrivals)
	if t.tracer != nil {
		t.tracer.applied(began, arrivals)
	}
}

// Attempted records the committed outcomes of one batch of cleanups.
func (t *Telemetry) Attempted(began time.Time, attempts []handlers.Attempt) {
	t.counters.attempted(time.Since(began), attempts)
	if t.tracer != nil {
		t.tracer.attempted(began, attempts)
	}
}

// Loop starts a loop's count of errors at zero, and returns the function that adds one.
func (t *Telemetry) Loop(name string) (failed func()) {
	return t.counters.loopErrors.WithLabelValues(name).Inc
}

// Close sends the spans that are still queued, for flushTime at most.
func (t *Telemetry) Close() {
	if t.tracer != nil {
		t.tracer.close()
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
