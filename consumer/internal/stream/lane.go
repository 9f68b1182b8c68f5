package stream

import (
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/events"
)

// protects reports whether events on a subject can only keep data. They have a
// consumer of their own, and no claim is made while it is behind.
func protects(subject string) bool {
	return !slices.Contains([]string{
		events.SubjectFileDeleted, events.SubjectUploadAbandoned, events.SubjectTranscodeFailed,
		events.SubjectObjectSuperseded, events.SubjectProjectDeleted, events.SubjectTenantDeleted,
		events.SubjectCleanupExpedited,
	}, subject)
}

// Lane is a durable consumer of events on one stream.
type Lane struct {
	Consumer jetstream.Consumer
	protects bool
	Routes   Routes
}

// Stream is the name of the stream that the lane reads.
func (l Lane) Stream() string { return l.Consumer.CachedInfo().Stream }

// RoutesOf returns those of one of a stream's two lanes. A message that yields both kinds of event is in both.
func (b *Binding) RoutesOf(stream string, protecting bool) Routes {
	return slices.DeleteFunc(slices.Clone(b.captured[stream]), func(r Route) bool {
		return protects(r.Event) != protecting
	})
}

// Durables names the consumers that read the routes.
func (routes Routes) Durables(names Names) []string {
	var durables []string
	if slices.ContainsFunc(routes, func(r Route) bool { return protects(r.Event) }) {
		durables = append(durables, names.KeepConsumer)
	}
	if slices.ContainsFunc(routes, func(r Route) bool { return !protects(r.Event) }) {
		durables = append(durables, names.DeleteConsumer)
	}
	return durables
}
