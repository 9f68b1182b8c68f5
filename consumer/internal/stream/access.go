package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/config"
)

// JetStream opens the JetStream of nats.domain on a connection.
func JetStream(nc *nats.Conn, cfg config.NATS, options ...jetstream.JetStreamOpt) (jetstream.JetStream, error) {
	if cfg.Domain == "" {
		return jetstream.New(nc, options...)
	}
	return jetstream.NewWithDomain(nc, cfg.Domain, options...)
}

// API returns the subject of a request to JetStream, such as "STREAM.NAMES".
func API(js jetstream.JetStream, request string) string {
	if domain := js.Options().Domain; domain != "" {
		return "$JS." + domain + ".API." + request
	}
	return jetstream.DefaultAPIPrefix + request
}

// Denied reports whether the user may not publish to a subject of JetStream's API or of a
// stream. NATS never answers a request that it forbids, so asking would only time out.
//
// The message that it sends has no effect: it is no valid request, and expects a stream
// that cannot exist. Calls on one connection must not overlap.
func Denied(ctx context.Context, js jetstream.JetStream, subject string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, PublishTimeout)
	defer cancel()
	nc := js.Conn()
	before := nc.LastError()
	err := nc.PublishMsg(&nats.Msg{Subject: subject, Data: []byte("?"),
		Header: nats.Header{jetstream.ExpectedStreamHeader: {"no.stream"}}})
	if err == nil {
		// The server answers in order, so a refusal arrives before the flush returns.
		err = nc.FlushWithContext(ctx)
	}
	if err != nil {
		return false, fmt.Errorf("ask NATS about %s: %w", subject, err)
	}
	after := nc.LastError()
	return errors.Is(after, nats.ErrPermissionViolation) && !errors.Is(after, before), nil
}

// peekStream returns nil for a stream that is not there, or that the user may not look at.
func (b *Binding) peekStream(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	if denied, err := Denied(ctx, b.js, API(b.js, "STREAM.INFO."+name)); denied || err != nil {
		return nil, err
	}
	info, err := b.Info(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	return info, err
}

// peekFilters returns a consumer's filters, or none if it is not there or the user may not look at it.
func (b *Binding) peekFilters(ctx context.Context, stream, durable string) ([]string, error) {
	if denied, err := Denied(ctx, b.js, API(b.js, "CONSUMER.INFO."+stream+"."+durable)); denied || err != nil {
		return nil, err
	}
	c, err := b.js.Consumer(ctx, stream, durable)
	if absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("consumer %s on stream %s: %w", durable, stream, err)
	}
	cfg := c.CachedInfo().Config
	if cfg.FilterSubject != "" {
		return []string{cfg.FilterSubject}, nil
	}
	return cfg.FilterSubjects, nil
}

func absent(err error) bool {
	return errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) ||
		errors.Is(err, &jetstream.APIError{ErrorCode: jetstream.JSErrCodeStreamNotFound})
}

// allStreams names every stream of the account.
func (b *Binding) allStreams(ctx context.Context) ([]string, error) {
	var names []string
	listing := b.js.StreamNames(ctx)
	for name := range listing.Name() {
		names = append(names, name)
	}
	return names, listing.Err()
}
