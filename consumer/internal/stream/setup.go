package stream

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// tune applies nats.replicas and nats.max_age to a stream that Reaper created.
func (b *Binding) tune(ctx context.Context, stream jetstream.Stream) error {
	have := stream.CachedInfo().Config
	want := have
	want.Replicas = b.cfg.Replicas
	if have.Name == b.Names.Events || have.Name == b.Names.Receipts {
		want.MaxAge = b.cfg.MaxAge
		if want.MaxAge > 0 {
			want.Duplicates = min(want.Duplicates, want.MaxAge)
		}
	}
	if have.Metadata[OwnerKey] == "" || want.Replicas == have.Replicas && want.MaxAge == have.MaxAge {
		return nil
	}
	_, err := b.js.UpdateStream(ctx, want)
	return err
}

// SetUp creates the streams and consumers. Any number of processes may do so at once.
// A message that is not acked within ackWait is delivered again.
func (b *Binding) SetUp(ctx context.Context, ackWait time.Duration) error {
	cfg := b.cfg
	for _, want := range []jetstream.StreamConfig{
		{Name: b.Names.Work, Subjects: []string{b.Names.WorkSubjects}, Replicas: cfg.Replicas,
			Retention: jetstream.WorkQueuePolicy},
		b.commitsConfig(),
		{Name: b.Names.Receipts, Subjects: []string{b.Names.ReceiptPrefix + ">"},
			Replicas: cfg.Replicas, MaxAge: cfg.MaxAge},
	} {
		stream, err := ensureStream(ctx, b.js, want)
		if err == nil {
			err = b.tune(ctx, stream)
		}
		if err != nil {
			return err
		}
	}
	var err error
	if b.Work, err = b.durable(ctx, b.Names.Work, b.Names.PurgeConsumer, nil, ackWait); err != nil {
		return err
	}
	byStream, err := bind(ctx, b.js, cfg, b.sources)
	if err != nil {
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
		err = b.tune(ctx, stream)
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
		l.Consumer, err = b.laneConsumer(ctx, stream, durable, l.Routes.Subjects(), ackWait)
		if err != nil {
			return err
		}
		b.Lanes = append(b.Lanes, l)
	}
	return nil
}

// durable never gives up on a message, so its ack floor passes only what was applied.
func (b *Binding) durable(
	ctx context.Context, stream, name string, subjects []string, ackWait time.Duration,
) (jetstream.Consumer, error) {
	c, err := b.js.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{Durable: name, FilterSubjects: subjects,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxDeliver: -1, MaxAckPending: 32 * BatchEvents})
	if err != nil {
		return nil, fmt.Errorf("consumer %s on stream %s: %w", name, stream, err)
	}
	return c, nil
}

func (b *Binding) commitsConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: b.Names.Commits, Subjects: []string{b.Names.CommitSubject},
		Replicas: b.cfg.Replicas, MaxMsgs: 1}
}
