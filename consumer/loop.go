package consumer

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/store"
)

const (
	// poll is the longest that a loop goes without looking for work.
	poll       = time.Second
	maxBackoff = 8 * time.Second
)

// consume fetches batches of up to size messages and hands them to take, until ctx ends.
func (s *session) consume(
	ctx context.Context, from jetstream.Consumer, size int, take func([]jetstream.Msg) error,
) error {
	return s.repeat(ctx, from.CachedInfo().Name, nil, func(context.Context) (time.Duration, error) {
		batch, err := stream.Fetch(from, size)
		if len(batch) == 0 {
			return 0, err
		}
		return 0, take(batch)
	})
}

// settle hands a batch to handle. It is the only place that acks, and it does so
// only after handle has committed. It fails only if the session needs a new set-up.
//
// A batch that fails is held and tried again until fetching ends: a Nak would
// redeliver at once, or with a delay hold a MaxAckPending slot.
func (s *session) settle(fetching context.Context, loop string, batch []jetstream.Msg, handle func() error) error {
	var delay backoff
	for {
		err := handle()
		if err == nil {
			for _, m := range batch {
				_ = m.Ack() // a lost ack is a redelivery, which changes nothing
			}
			return nil
		}
		if needsSetUp(err) {
			giveBack(batch)
			return err
		}
		s.telemetry.Loop(loop)()
		s.log.Warn().Err(err).Str("loop", loop).Msg("failed; trying again")
		delay.sleep(fetching)
		select {
		case <-fetching.Done():
			giveBack(batch)
			return nil
		default:
		}
	}
}

// giveBack lets another process have a batch without waiting out the lease.
func giveBack(batch []jetstream.Msg) {
	for _, m := range batch {
		_ = m.Nak()
	}
}

// repeat runs a pass again after the time it asks for, or sooner on a signal.
func (s *session) repeat(
	ctx context.Context, name string, wake signal, pass func(context.Context) (time.Duration, error),
) error {
	failed := s.telemetry.Loop(name)
	var delay backoff
	for ctx.Err() == nil {
		wait, err := pass(ctx)
		switch {
		case ctx.Err() != nil:
		case needsSetUp(err):
			return err
		case err != nil:
			failed()
			s.log.Warn().Err(err).Str("loop", name).Msg("failed; trying again")
			delay.sleep(ctx)
		default:
			delay.reset()
			sleep(ctx, wait, wake)
		}
	}
	return nil
}

// needsSetUp reports that the schema, a stream or a consumer is gone or has changed.
func needsSetUp(err error) bool {
	for _, gone := range []error{jetstream.ErrConsumerDeleted, jetstream.ErrConsumerNotFound,
		jetstream.ErrStreamNotFound, jetstream.ErrNoStreamResponse, nats.ErrNoResponders, nats.ErrConnectionClosed} {
		if errors.Is(err, gone) {
			return true
		}
	}
	return store.SchemaMissing(err) || store.SchemaNewer(err) ||
		errors.Is(err, stream.ErrFilterLacks) || errors.Is(err, stream.ErrSourceUnread) || stream.IsConflict(err)
}

// signal wakes a loop early. Sending never blocks.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func sleep(ctx context.Context, d time.Duration, wake signal) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}

// backoff doubles from one second, with jitter.
type backoff struct{ last time.Duration }

func (b *backoff) reset() { b.last = 0 }

func (b *backoff) sleep(ctx context.Context) {
	b.last = min(max(time.Second, 2*b.last), maxBackoff)
	sleep(ctx, b.last+rand.N(b.last/4), nil)
}
