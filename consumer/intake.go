package consumer

import (
	"cmp"
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// intakeBatch is the most events that are fetched at once.
const intakeBatch = 1000

// intake returns the pass that applies a batch of a lane's events.
func (s *session) intake(l lane) func(context.Context, []jetstream.Msg) error {
	return func(ctx context.Context, batch []jetstream.Msg) error {
		messages, err := messagesOf(batch, l.subjects)
		if err != nil {
			return err
		}
		sequences := make([]int64, len(messages))
		for i, m := range messages {
			sequences[i] = int64(m.Sequence)
		}
		applied, err := s.handlers.Apply(ctx, messages)
		if err == nil {
			err = s.witness(ctx, l.name(), sequences)
		}
		if err != nil {
			return err
		}
		s.log.Debug().Int("events", len(messages)).Int("new", applied.New).Msg("applied")
		s.applied()
		return nil
	}
}

// applied wakes the loops that new events may have given work.
func (s *session) applied() {
	s.pending.send()
	s.told.send()
	s.scoped.send()
}

// messagesOf keeps a subject that it does not know, which makes that message a dead letter.
func messagesOf(batch []jetstream.Msg, subjects map[string]string) ([]handlers.Message, error) {
	messages := make([]handlers.Message, len(batch))
	for i, m := range batch {
		meta, err := m.Metadata()
		if err != nil {
			return nil, err
		}
		messages[i] = handlers.Message{Subject: cmp.Or(subjects[m.Subject()], store.Text(m.Subject())), Header: store.Header(m.Headers()),
			Body: m.Data(), Stream: meta.Stream, Sequence: meta.Sequence.Stream, Stored: meta.Timestamp}
	}
	return messages, nil
}
