package consumer

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

func (l lane) name() string { return l.consumer.CachedInfo().Stream }

// streamInfo and consumerInfo use a fresh handle, as a handle's Info is not safe to share.
func (s *session) streamInfo(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	stream, err := s.js.Stream(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", name, err)
	}
	return stream.CachedInfo(), nil
}

func (s *session) consumerInfo(ctx context.Context, c jetstream.Consumer) (*jetstream.ConsumerInfo, error) {
	known := c.CachedInfo()
	c, err := s.js.Consumer(ctx, known.Stream, known.Name)
	if err != nil {
		return nil, fmt.Errorf("consumer %s on stream %s: %w", known.Name, known.Stream, err)
	}
	return c.CachedInfo(), nil
}
