package consumer

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/store"
)

// publishReceipts is the pass that moves committed receipts to REAPER_DONE.
func (s *session) publishReceipts(ctx context.Context) (time.Duration, error) {
	if waiting, err := s.db.HasReceipts(ctx); !waiting {
		return poll, err
	}
	next := poll / 10
	err := s.db.InTx(ctx, store.Queue, func(tx *store.Tx) error {
		receipts, err := tx.TakeReceipts(ctx)
		if err != nil || len(receipts) == 0 {
			return err
		}
		next = 0
		messages := make([]*nats.Msg, len(receipts))
		for i, r := range receipts {
			messages[i] = &nats.Msg{Subject: r.Subject, Data: r.Body,
				Header: nats.Header{jetstream.MsgIDHeader: {r.ID}, "Content-Type": {"application/cloudevents+json"}}}
		}
		return cmp.Or(stream.PublishAll(ctx, s.js, messages)...)
	})
	return next, err
}
