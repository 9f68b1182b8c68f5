package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// PublishTimeout is shorter than the time that a transaction may sit idle.
const PublishTimeout = 5 * time.Second

// errCodeTooLarge is JetStream's answer to a message above a stream's max_msg_size.
const errCodeTooLarge jetstream.ErrorCode = 10054

// PublishAll returns one result for each message: nil once JetStream has stored it.
func PublishAll(ctx context.Context, js jetstream.JetStream, messages []*nats.Msg) []error {
	ctx, cancel := context.WithTimeout(ctx, PublishTimeout)
	defer cancel()
	acks, results := make([]jetstream.PubAckFuture, len(messages)), make([]error, len(messages))
	for i, m := range messages {
		results[i] = ctx.Err()
		if results[i] == nil {
			acks[i], results[i] = js.PublishMsgAsync(m, jetstream.WithStallWait(PublishTimeout))
		}
	}
	for i, ack := range acks {
		if results[i] == nil {
			select {
			case <-ack.Ok():
			case results[i] = <-ack.Err():
			case <-ctx.Done():
				results[i] = ctx.Err()
			}
		}
		if results[i] != nil {
			results[i] = fmt.Errorf("publish to %s: %w", messages[i].Subject, results[i])
		}
	}
	return results
}

// TooLarge reports that NATS refused a message for its size.
func TooLarge(err error) bool {
	e, ok := errors.AsType[*jetstream.APIError](err)
	return ok && e.ErrorCode == errCodeTooLarge || errors.Is(err, nats.ErrMaxPayload)
}
