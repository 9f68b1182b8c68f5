package stream

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Info reads a stream's state. It uses a fresh handle, as a handle's own Info is not safe to share.
func (b *Binding) Info(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	stream, err := b.js.Stream(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", name, err)
	}
	return stream.CachedInfo(), nil
}

// ConsumerInfo is Info for a consumer.
func (b *Binding) ConsumerInfo(ctx context.Context, c jetstream.Consumer) (*jetstream.ConsumerInfo, error) {
	known := c.CachedInfo()
	c, err := b.js.Consumer(ctx, known.Stream, known.Name)
	if err != nil {
		return nil, fmt.Errorf("consumer %s on stream %s: %w", known.Name, known.Stream, err)
	}
	return c.CachedInfo(), nil
}

// CheckConsumers notices a deleted consumer, on which a fetch may only time out,
// one whose filter lacks a subject, and a source's stream that has none.
func (b *Binding) CheckConsumers(ctx context.Context) error {
	for _, l := range b.Lanes {
		if _, err := b.laneInfo(ctx, l); err != nil {
			return err
		}
	}
	if err := b.checkSourceStreams(ctx); err != nil {
		return err
	}
	_, err := b.ConsumerInfo(ctx, b.Work)
	return err
}
