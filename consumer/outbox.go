package consumer

import (
	"context"
	"errors"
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
	found, burialErr := s.buryOversized(ctx)
	if found && burialErr == nil {
		return poll / 100, nil // there may be more, which must not be read either
	}
	var moved int
	err := s.db.InTx(ctx, store.Queue, func(tx *store.Tx) (err error) {
		moved, err = s.moveEnqueued(ctx, tx)
		return err
	})
	if moved > 0 {
		next = 0
	}
	return next, errors.Join(burialErr, err)
}

// moveEnqueued returns how many events left the outbox. One that NATS will never take
// becomes a dead letter. One that it does not take now stays, and the others go on.
func (s *session) moveEnqueued(ctx context.Context, tx *store.Tx) (int, error) {
	enqueued, err := tx.TakeEnqueued(ctx, stream.BatchEvents)
	if err != nil {
		return 0, err
	}
	messages := make([]*nats.Msg, len(enqueued))
	for i, e := range enqueued {
		messages[i] = &nats.Msg{Subject: events.WithPrefix(s.cfg.NATS.SubjectPrefix, e.Subject), Data: e.Body,
			Header: nats.Header{jetstream.MsgIDHeader: {fmt.Sprintf("outbox-%d-%d", e.ID, e.At.UnixMicro())},
				events.NativeHeader: {"1"}}}
	}
	var staying []store.Enqueued
	var failure error
	for i, err := range stream.PublishAll(ctx, s.js, messages) {
		switch {
		case stream.TooLarge(err):
			if err := s.buryEnqueued(ctx, tx, enqueued[i], err); err != nil {
				return 0, err
			}
		case needsSetUp(err):
			return 0, err
		case err != nil:
			staying = append(staying, enqueued[i])
			failure = err
		}
	}
	if len(staying) == len(enqueued) {
		return 0, failure
	}
	if failure != nil {
		s.log.Warn().Err(failure).Int("events", len(staying)).
			Msg("NATS did not take some events; they stay in the outbox")
	}
	return len(enqueued) - len(staying), tx.ReturnEnqueued(ctx, staying)
}

// buryOversized makes a dead letter of the next event that is too large to publish, without
// reading it. It reports whether there was one.
func (s *session) buryOversized(ctx context.Context) (bool, error) {
	limit, source := s.js.Conn().MaxPayload(), "the NATS server's max_payload"
	if limit > store.MaxEnqueuedBytes {
		limit, source = store.MaxEnqueuedBytes, "the limit of reaper.enqueue"
	}
	id, err := s.db.NextOversized(ctx, stream.BatchEvents, limit)
	if err != nil || id == 0 {
		return false, err
	}
	err = s.db.InTx(ctx, store.Queue, func(tx *store.Tx) error {
		e, err := tx.LockOversized(ctx, id)
		if err != nil {
			return err
		}
		cause := fmt.Errorf("the body has %d bytes, and %s is %d", e.Size, source, limit)
		if err := s.buryEnqueued(ctx, tx, e.Enqueued, cause); err != nil {
			return err
		}
		return tx.MoveOversized(ctx, e, s.cfg.Layout())
	})
	if errors.Is(err, store.ErrNotFound) {
		return true, nil // another process has it
	}
	return true, err
}

func (s *session) buryEnqueued(ctx context.Context, tx *store.Tx, e store.Enqueued, cause error) error {
	s.log.Warn().Err(cause).Msg("an enqueued event is too large; see `reaper dead list`")
	m := handlers.Message{Subject: e.Subject, Body: e.Body,
		Stream: store.OutboxStream, Sequence: uint64(e.ID), Stored: e.At}
	return s.handlers.Bury(ctx, tx, m, cause)
}
