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

// consume fetches batches of up to size messages and hands them to handle. It
// is the only place that acks, and it does so only after handle has committed.
//
// A batch that fails is held and tried again, and nothing more is fetched
// meanwhile: a Nak would redeliver at once, or with a delay hold a MaxAckPending slot.
func (s *session) consume(fetching, working context.Context, from jetstream.Consumer, size int, handle func(context.Context, []jetstream.Msg) error) error {
	name := from.CachedInfo().Name
	failed := s.telemetry.Loop(name)
	var delay backoff
	var batch []jetstream.Msg
	for fetching.Err() == nil {
		var err error
		if len(batch) == 0 {
			batch, err = stream.Fetch(from, size)
		}
		if len(batch) > 0 {
			err = handle(working, batch)
		}
		switch {
		case err == nil:
			for _, m := range batch {
				_ = m.Ack() // a lost ack is a redelivery, which changes nothing
			}
			batch = nil
			delay.reset()
		case needsSetUp(err):
			giveBack(batch)
			return err
		default:
			failed()
			s.log.Warn().Err(err).Str("loop", name).Msg("failed; trying again")
			delay.sleep(fetching)
		}
	}
	giveBack(batch)
	return nil
}

// giveBack lets another process have a batch without waiting out the lease.
func giveBack(batch []jetstream.Msg) {
	for _, m := range batch {
		_ = m.Nak()
	}
}

// repeat runs a pass again after the time it asks for, or sooner on a signal.
func (s *session) repeat(ctx context.Context, name string, wake signal, pass func(context.Context) (time.Duration, error)) error {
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

// needsSetUp reports that the schema, a stream or a consumer is gone.
func needsSetUp(err error) bool {
	for _, gone := range []error{jetstream.ErrConsumerDeleted, jetstream.ErrConsumerNotFound, jetstream.ErrStreamNotFound,
		jetstream.ErrNoStreamResponse, nats.ErrNoResponders, nats.ErrConnectionClosed} {
		if errors.Is(err, gone) {
			return true
		}
	}
	return store.SchemaMissing(err)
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
