package stream

import (
	"cmp"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// protects reports whether events on a subject can only keep data. They have a
// consumer of their own, and no claim is made while it is behind.
func protects(subject string) bool {
	return !slices.Contains([]string{
		events.SubjectFileDeleted, events.SubjectUploadAbandoned, events.SubjectTranscodeFailed,
		events.SubjectObjectSuperseded, events.SubjectProjectDeleted, events.SubjectTenantDeleted,
	}, subject)
}

// Lane is a durable consumer of events on one stream.
type Lane struct {
	Consumer jetstream.Consumer
	protects bool
	// Subjects maps each subject as published to its event's name.
	Subjects map[string]string
}

// Stream is the name of the stream that the lane reads.
func (l Lane) Stream() string { return l.Consumer.CachedInfo().Stream }

// SubjectsOf maps the subjects of one of a stream's two lanes, as published, to their events' names.
func (b *Binding) SubjectsOf(stream string, protecting bool) map[string]string {
	subjects := map[string]string{}
	for _, event := range b.captured[stream] {
		if protects(event) == protecting {
			subjects[events.WithPrefix(b.cfg.SubjectPrefix, event)] = event
		}
	}
	return subjects
}

// Messages turns fetched messages into events. It keeps a subject that it does not know,
// which makes that message a dead letter.
func Messages(batch []jetstream.Msg, subjects map[string]string) ([]handlers.Message, error) {
	messages := make([]handlers.Message, len(batch))
	for i, m := range batch {
		meta, err := m.Metadata()
		if err != nil {
			return nil, err
		}
		messages[i] = handlers.Message{Subject: cmp.Or(subjects[m.Subject()], store.Text(m.Subject())),
			Header: store.Header(m.Headers()), Body: m.Data(),
			Stream: meta.Stream, Sequence: meta.Sequence.Stream, Stored: meta.Timestamp}
	}
	return messages, nil
}
