package consumer

import (
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/handlers"
)

// cleanupMessage carries only row ids: the rows are the truth.
type cleanupMessage struct {
	IDs []int64 `json:"ids"`
}

// purge is the pass over one cleanup message.
func (s *session) purge(ctx context.Context, batch []jetstream.Msg) error {
	m := batch[0]
	s.wakeRelay.send() // the work queue has room again
	var body cleanupMessage
	if err := json.Unmarshal(m.Data(), &body); err != nil {
		s.log.Warn().Err(err).Msg("dropping a message on the work queue that is not a list of cleanups")
		return nil
	}
	err := s.handlers.Purge(ctx, handlers.Batch{IDs: body.IDs, Look: s.streams.CheckIntake, Reach: s.streams.Reach, Progress: func() { _ = m.InProgress() }})
	s.wakeRelay.send()
	s.wakeReceipts.send()
	if err != nil {
		return err
	}
	return s.streams.RecordCommit(ctx, "", nil)
}
