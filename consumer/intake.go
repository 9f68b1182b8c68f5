package consumer

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/stream"
)

// intake returns the pass that applies a batch of a lane's events.
func (s *session) intake(l stream.Lane) func(context.Context, []jetstream.Msg) error {
	return func(ctx context.Context, batch []jetstream.Msg) error {
		messages, err := stream.Messages(batch, l.Subjects)
		if err != nil {
			return err
		}
		sequences := make([]int64, len(messages))
		for i, m := range messages {
			sequences[i] = int64(m.Sequence)
		}
		applied, err := s.handlers.Apply(ctx, messages)
		if err == nil {
			err = s.streams.RecordCommit(ctx, l.Stream(), sequences)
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
	s.wakeRelay.send()
	s.wakeReceipts.send()
	s.wakeCascade.send()
}
