package consumer

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/stream"
)

// intake is the loop that applies a lane's events. It fetches nothing while a batch is in hand.
func (s *session) intake(fetching, working context.Context, l stream.Lane) error {
	name := l.Consumer.CachedInfo().Name
	return s.consume(fetching, l.Consumer, stream.BatchEvents, func(batch []jetstream.Msg) error {
		apply := func() error {
			err := s.apply(working, l, batch)
			s.refusals.notePass(name+" on "+l.Stream(), err)
			return err
		}
		return s.settle(fetching, name, batch, apply)
	})
}

// apply is the pass over one batch of a lane's events.
func (s *session) apply(ctx context.Context, l stream.Lane, batch []jetstream.Msg) error {
	messages, err := l.Routes.Messages(batch)
	if err != nil {
		return err
	}
	// A message that no route takes is journaled too, or its leaving the stream would look like a gap.
	sequences := make([]int64, len(batch))
	for i, m := range batch {
		meta, _ := m.Metadata() // Messages has read it
		sequences[i] = int64(meta.Sequence.Stream)
	}
	applied, err := s.handlers.Apply(ctx, messages)
	if err != nil {
		return err
	}
	if err := s.streams.RecordCommit(ctx, l.Stream(), sequences); err != nil {
		return err
	}
	s.log.Debug().Int("events", len(messages)).Int("new", applied.New).Msg("applied")
	s.wakeRelay.send()
	s.wakeReceipts.send()
	s.wakeCascade.send()
	return nil
}
