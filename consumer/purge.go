package consumer

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/handlers"
)

// cleanupMessage carries only row ids: the rows are the truth.
type cleanupMessage struct {
	IDs []int64 `json:"ids"`
}

// work is the loop of one worker. It fetches the next cleanup message when the last lets it go.
func (s *session) work(fetching, working context.Context, running *batches) error {
	return s.consume(fetching, s.streams.Work, 1, func(batch []jetstream.Msg) error {
		purge := func() error { return s.purge(working, batch[0]) }
		running.run(func() error { return s.settle(fetching, s.streams.Names.PurgeConsumer, batch, purge) })
		return nil
	})
}

// purge is the pass over one cleanup message. A batch that fails is given up, since its rows
// stay open and the relay sends them again. The message is held only while no commit can be
// recorded, and then no other batch could go on either.
func (s *session) purge(ctx context.Context, m jetstream.Msg) error {
	s.wakeRelay.send() // the work queue has room again
	var body cleanupMessage
	if err := json.Unmarshal(m.Data(), &body); err != nil {
		s.log.Warn().Err(err).Msg("dropping a message on the work queue that is not a list of cleanups")
		return nil
	}
	failure := s.handlers.Purge(ctx, handlers.Batch{
		IDs:      body.IDs,
		Look:     s.streams.CheckIntake,
		Reach:    s.streams.Reach,
		Progress: func() { _ = m.InProgress() },
	})
	s.wakeRelay.send()
	s.wakeReceipts.send()
	if needsSetUp(failure) {
		return failure
	}
	if err := s.streams.RecordCommit(ctx, "", nil); err != nil {
		return errors.Join(failure, err)
	}
	if failure != nil {
		loop := s.streams.Names.PurgeConsumer
		s.telemetry.Loop(loop)()
		s.log.Warn().Err(failure).Str("loop", loop).Msg("a batch of cleanups failed; the relay will send them again")
	}
	return nil
}
