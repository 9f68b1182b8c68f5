package consumer

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// publishReceipts is the pass that moves committed receipts to their stream.
func (s *session) publishReceipts(ctx context.Context) (time.Duration, error) {
	if waiting, err := s.db.HasReceipts(ctx); !waiting {
		return poll, err
	}
	next := poll / 10
	err := s.db.InTx(ctx, store.Queue, func(tx *store.Tx) error {
		receipts, err := tx.TakeReceipts(ctx)
		if len(receipts) > 0 {
			next = 0
		}
		for err == nil && len(receipts) > 0 {
			receipts, err = s.offerReceipts(ctx, tx, receipts)
		}
		return err
	})
	return next, err
}

// offerReceipts publishes receipts, and returns shorter forms of those that were too large.
// One that cannot be made shorter becomes a dead letter, which keeps it and blocks nothing.
func (s *session) offerReceipts(
	ctx context.Context, tx *store.Tx, receipts []store.Outgoing,
) ([]store.Outgoing, error) {
	messages := make([]*nats.Msg, len(receipts))
	for i, r := range receipts {
		messages[i] = &nats.Msg{Subject: events.WithPrefix(s.cfg.NATS.Deployment, r.Subject), Data: r.Body,
			Header: nats.Header{jetstream.MsgIDHeader: {r.ID}, "Content-Type": {"application/cloudevents+json"}}}
	}
	var again []store.Outgoing
	for i, refusal := range stream.PublishAll(ctx, s.js, messages) {
		if refusal == nil {
			continue
		}
		if !stream.TooLarge(refusal) {
			return nil, refusal
		}
		r := receipts[i]
		if body, ok := halveKept(r.Body); ok {
			r.Body = body
			again = append(again, r)
			continue
		}
		s.log.Error().Err(refusal).Str("receipt", r.ID).Msg("a receipt is too large for NATS; see `reaper dead list`")
		letter := handlers.Message{Subject: r.Subject, Body: r.Body, Stream: "receipt " + r.ID, Stored: time.Now()}
		if err := s.handlers.Bury(ctx, tx, letter, refusal); err != nil {
			return nil, err
		}
	}
	return again, nil
}

// halveKept drops the second half of a receipt's list of what was kept, and leaves
// kept_count as it is. It reports false if there is nothing to drop.
func halveKept(body []byte) ([]byte, bool) {
	r, err := events.DecodeReceipt(body)
	if err != nil || r.Data.Outcome == nil || len(r.Data.Kept) == 0 {
		return nil, false
	}
	r.Data.Kept = r.Data.Kept[:len(r.Data.Kept)/2]
	body, err = r.MarshalJSON()
	return body, err == nil
}
