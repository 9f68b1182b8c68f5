package telemetry

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// unknownSubject stands for every subject that is no event's, as that is a publisher's own text.
const unknownSubject = "unknown"

var subjects = events.Subjects()

func subjectOf(a handlers.Arrival) string {
	if _, known := slices.BinarySearch(subjects, a.Subject); known {
		return a.Subject
	}
	return unknownSubject
}

// counters are what this process has done.
type counters struct {
	events, finished, kept, failed, loopErrors *prometheus.CounterVec
	objects, bytes                             prometheus.Counter
	delay, intakeBatch, purgeBatch             prometheus.Histogram
}

func newCounters(add promauto.Factory) *counters {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, seconds ...float64) prometheus.Histogram {
		return add.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: seconds})
	}
	const hour, day = 3600, 24 * 3600
	c := &counters{
		events:   counter("reaper_events_total", "Messages that intake committed.", "subject", "outcome"),
		finished: counter("reaper_finished_cleanups_total", "Cleanups that finished.", "kind", "pass"),
		objects:  counter("reaper_deleted_objects_total", "Objects that finished cleanups deleted.").WithLabelValues(),
		bytes: counter("reaper_deleted_bytes_total",
			"Bytes that storage was seen to hold in the deleted objects.").WithLabelValues(),
		kept: counter("reaper_kept_total", "Keys and prefixes that finished cleanups spared.", "reason"),
		failed: counter("reaper_failed_attempts_total", "Attempts at a cleanup that failed and will be repeated.",
			"reason"),
		loopErrors: counter("reaper_loop_errors_total", "Passes of a loop that failed and will be repeated.", "loop"),
		delay: histogram("reaper_purge_delay_seconds", "Time from a cleanup's deadline to its finish, waits included.",
			.1, .25, .5, 1, 2.5, 5, 15, 60, 300, 900, hour, 6*hour, day, 7*day, 30*day),
		intakeBatch: histogram("reaper_intake_batch_duration_seconds", "Time to commit one batch of events.",
			prometheus.DefBuckets...),
		purgeBatch: histogram("reaper_purge_batch_duration_seconds",
			"Time to take one batch of cleanups from gather to finish.",
			.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800),
	}
	c.startAtZero()
	return c
}

// startAtZero lets rate and increase see each series' first step.
func (c *counters) startAtZero() {
	for _, subject := range subjects {
		for _, outcome := range []handlers.Outcome{handlers.EventApplied, handlers.EventRepeat, handlers.EventDead,
			handlers.EventSkipped} {
			c.events.WithLabelValues(subject, string(outcome))
		}
	}
	c.events.WithLabelValues(unknownSubject, string(handlers.EventDead))
	for _, kind := range []store.Kind{store.File, store.Upload, store.Transcode, store.Object, store.Project,
		store.Tenant} {
		for _, pass := range []store.Pass{store.Main, store.Second, store.Late, store.Leftover, store.Retry} {
			c.finished.WithLabelValues(string(kind), string(pass))
		}
	}
	for _, reason := range handlers.KeepReasons() {
		c.kept.WithLabelValues(reason)
	}
	for _, reason := range handlers.FailureReasons() {
		c.failed.WithLabelValues(reason)
	}
}

func (c *counters) applied(took time.Duration, arrivals []handlers.Arrival) {
	c.intakeBatch.Observe(took.Seconds())
	for _, a := range arrivals {
		c.events.WithLabelValues(subjectOf(a), string(a.Outcome)).Inc()
	}
}

func (c *counters) attempted(took time.Duration, attempts []handlers.Attempt) {
	c.purgeBatch.Observe(took.Seconds())
	for _, a := range attempts {
		switch a.Outcome {
		case handlers.AttemptFailed:
			c.failed.WithLabelValues(a.Reason).Inc()
		case handlers.AttemptPurged:
			c.finished.WithLabelValues(string(a.Plan.Kind), string(a.Plan.Pass)).Inc()
			c.objects.Add(float64(a.Objects))
			// A counter panics on less than zero, and sizes are storage's word.
			c.bytes.Add(float64(max(0, a.Bytes)))
			c.delay.Observe(max(0, a.Delay).Seconds())
			for _, k := range a.Kept {
				c.kept.WithLabelValues(k.Reason).Inc()
			}
		}
	}
}
