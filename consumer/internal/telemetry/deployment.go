package telemetry

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// statusAge is how long one reading of the status serves every scrape.
const statusAge = 5 * time.Second

// Status is the state of the whole deployment. The zero value says that nothing could be read.
type Status struct {
	// Database is nil if Postgres did not answer.
	Database *Database
	// NATS says that NATS answered, and so that Consumers is complete.
	NATS      bool
	Consumers []Lag
}

// Database is the part of the status that Postgres holds.
type Database struct {
	At      time.Time
	Waiting []store.Tally
	Kept    []store.Tally
	store.Backlogs
	Paused []string
	Gaps   int
	CDN    []store.CDNBacklog
}

// Lag is how far one durable consumer is behind its stream.
type Lag struct {
	Stream, Consumer string
	Pending          uint64
	Unacked          int
}

// deployment collects the gauges that are the same in every process. It leaves
// out what it could not read, since a zero would say that all is well.
type deployment struct{ status onDemand[Status] }

// Describe declares nothing, as which gauges there are depends on what can be read.
func (*deployment) Describe(chan<- *prometheus.Desc) {}

func (d *deployment) Collect(ch chan<- prometheus.Metric) {
	s, out := d.status.get(), gauges(ch)
	for source, up := range map[string]bool{"postgres": s.Database != nil, "nats": s.NATS} {
		out.put("reaper_status_up", "1 if the deployment's gauges could be read from this source.", oneIf(up),
			prometheus.Labels{"source": source})
	}
	for _, lag := range s.Consumers {
		labels := prometheus.Labels{"stream": lag.Stream, "consumer": lag.Consumer}
		out.put("reaper_consumer_pending", "Messages not yet delivered to the consumer.", float64(lag.Pending), labels)
		out.put("reaper_consumer_unacked", "Messages delivered and not yet acked.", float64(lag.Unacked), labels)
	}
	if s.Database != nil {
		out.cleanups(s.Database)
		out.kept(s.Database)
		out.backlogs(s.Database)
	}
}

type gauges chan<- prometheus.Metric

func (out gauges) put(name, help string, value float64, labels prometheus.Labels) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
}

func (out gauges) cleanups(db *Database) {
	byReason := map[string]store.Tally{}
	for _, reason := range append(handlers.WaitReasons(), store.Queued, store.InHand) {
		byReason[reason] = store.Tally{Oldest: db.At}
	}
	for _, t := range db.Waiting {
		byReason[t.Reason] = t
	}
	for reason, t := range byReason {
		labels := prometheus.Labels{"reason": reason}
		out.put("reaper_open_cleanups", "Cleanups that are not finished.", float64(t.Count), labels)
		out.put("reaper_open_bytes", "Bytes that events declared for the open cleanups.", float64(t.Bytes), labels)
		out.put("reaper_overdue_seconds",
			"Time since the earliest deadline among the open cleanups; 0 if none has passed.",
			max(0, db.At.Sub(t.Oldest)).Seconds(), labels)
	}
}

func (out gauges) kept(db *Database) {
	byReason := map[string]store.Tally{}
	for _, t := range db.Kept {
		byReason[t.Reason] = t
	}
	for _, reason := range handlers.KeptReasons() {
		t, labels := byReason[reason], prometheus.Labels{"reason": reason}
		out.put("reaper_kept_deletions", "Deletions that ended with bytes left in storage.", float64(t.Count), labels)
		out.put("reaper_kept_bytes", "Bytes that events declared for the objects that were left.", float64(t.Bytes),
			labels)
	}
}

func (out gauges) backlogs(db *Database) {
	out.put("reaper_dead_letters", "Dead letters that are not resolved.", float64(db.DeadLetters), nil)
	out.put("reaper_outbox_events", "Events from reaper.enqueue that are not yet published.", float64(db.Outbox), nil)
	out.put("reaper_cascades", "Projects and tenants whose files are still being settled.", float64(db.Cascades), nil)
	out.put("reaper_holds", "Holds in force.", float64(db.Holds), nil)
	out.put("reaper_history_gaps", "Open history gaps. While there is one, nothing is purged.", float64(db.Gaps), nil)

	all := oneIf(slices.Contains(db.Paused, events.AllTenants))
	out.put("reaper_paused", "1 while an operator has paused all tenants.", all, nil)
	out.put("reaper_paused_tenants", "Tenants that an operator has paused by name.", float64(len(db.Paused))-all, nil)

	var requests, failing int64
	for _, b := range db.CDN {
		requests += b.Requests
		failing += b.Failing
	}
	out.put("reaper_cdn_pending_requests", "Purge requests that an edge cache has not accepted.", float64(requests), nil)
	out.put("reaper_cdn_failing_requests", "Those of the pending requests that have failed at least once.",
		float64(failing), nil)
}
