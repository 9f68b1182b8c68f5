package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// errCodeAckPendingExcess refuses a max_ack_pending above a limit of the server, the account or the stream.
const errCodeAckPendingExcess jetstream.ErrorCode = 10121

// SetUp creates the streams and consumers. Any number of processes may do so at once.
// A message that is not acked within ackWait is delivered again.
func (b *Binding) SetUp(ctx context.Context, ackWait time.Duration) error {
	byStream, err := b.Check(ctx)
	if err != nil {
		return err
	}
	for _, name := range []string{b.Names.Work, b.Names.Commits, b.Names.Receipts} {
		stream, err := b.ensureStream(ctx, b.OwnConfig(name))
		if err == nil {
			err = b.tune(ctx, stream.CachedInfo())
		}
		if err != nil {
			return err
		}
	}
	if b.Work, err = b.durable(ctx, b.Names.Work, b.Names.PurgeConsumer, nil, ackWait); err != nil {
		return err
	}
	if err := b.bind(ctx, byStream); err != nil {
		return err
	}
	b.captured = byStream
	for _, name := range slices.Sorted(maps.Keys(byStream)) {
		if err := b.addLanes(ctx, name, ackWait); err != nil {
			return err
		}
	}
	return b.checkHistory(ctx, false)
}

func (b *Binding) addLanes(ctx context.Context, name string, ackWait time.Duration) error {
	stream, err := b.js.Stream(ctx, name)
	if err == nil {
		err = b.tune(ctx, stream.CachedInfo())
	}
	if err != nil {
		return fmt.Errorf("stream %s: %w", name, err)
	}
	for durable, protecting := range map[string]bool{b.Names.KeepConsumer: true, b.Names.DeleteConsumer: false} {
		l := Lane{protects: protecting, Routes: b.RoutesOf(name, protecting)}
		if len(l.Routes) == 0 {
			continue
		}
		if err := b.checkInterest(ctx, stream, durable); err != nil {
			return err
		}
		l.Consumer, err = b.laneConsumer(ctx, stream, durable, l.Routes, ackWait)
		if err != nil {
			return err
		}
		b.Lanes = append(b.Lanes, l)
	}
	return nil
}

// durable never gives up on a message, so its ack floor passes only what was applied.
func (b *Binding) durable(
	ctx context.Context, stream, name string, routes Routes, ackWait time.Duration,
) (jetstream.Consumer, error) {
	want := jetstream.ConsumerConfig{Durable: name, FilterSubjects: routes.Subjects(),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxDeliver: -1, MaxAckPending: 32 * BatchEvents,
		Metadata: map[string]string{prefixKey: b.prefix()}}
	if record := routes.sourcesRecord(); record != "" {
		want.Metadata[sourcesKey] = record
	}
	for {
		c, err := b.js.CreateOrUpdateConsumer(ctx, stream, want)
		if limit := ackPendingLimit(err); limit > 0 && limit < want.MaxAckPending {
			want.MaxAckPending = limit
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("consumer %s on stream %s: %w", name, stream, err)
		}
		return c, nil
	}
}

// ackPendingLimit returns the limit that ends a refusal, or 0. A server tells its own limit in no other way.
func ackPendingLimit(err error) int {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if !ok || refusal.ErrorCode != errCodeAckPendingExcess {
		return 0
	}
	limit, _ := strconv.Atoi(refusal.Description[strings.LastIndex(refusal.Description, " ")+1:])
	return limit
}
