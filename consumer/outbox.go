package consumer

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// publishEnqueued is the pass that moves the events of reaper.enqueue to their
// streams. From there they take the same way as any other event.
func (s *session) publishEnqueued(ctx context.Context) (time.Duration, error) {
	next := poll / 2
	if waiting, err := s.db.HasEnqueued(ctx); !waiting {
		return next, err
	}
	err := s.db.InTx(ctx, store.Queue, func(tx *store.Tx) error {
		enqueued, err := tx.TakeEnqueued(ctx, stream.BatchEvents)
		if err != nil || len(enqueued) == 0 {
			return err
		}
		next = 0
		messages := make([]*nats.Msg, len(enqueued))
		for i, e := range enqueued {
			messages[i] = &nats.Msg{Subject: events.WithPrefix(s.cfg.NATS.SubjectPrefix, e.Subject), Data: e.Body,
				Header: nats.Header{jetstream.MsgIDHeader: {fmt.Sprintf("outbox-%d-%d", e.ID, e.At.UnixMicro())}}}
		}
		for i, err := range stream.PublishAll(ctx, s.js, messages) {
			if e := enqueued[i]; stream.TooLarge(err) {
				s.log.Warn().Err(err).Msg("an enqueued event is too large for NATS; see `reaper dead list`")
				err = s.handlers.Bury(ctx, tx, handlers.Message{Subject: e.Subject, Body: e.Body, Stream: "reaper.outbox", Sequence: uint64(e.ID), Stored: e.At}, err)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return next, err
}
