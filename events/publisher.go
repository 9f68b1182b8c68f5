package events

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/propagation"
)

const (
	// publishWindow stays well under the 4,000 unacknowledged messages at which
	// the client starts to refuse more.
	publishWindow = 256
	// ackTimeout applies only when the context has no deadline, so that a lost
	// acknowledgement cannot block a caller for ever.
	ackTimeout = 30 * time.Second
)

// NativeHeader marks a message that already has Reaper's shape, so that no source
// of the service maps it. Any value will do. A [Publisher] always sets it.
const NativeHeader = "Reaper-Event"

// Publisher validates events and stores them in JetStream. It is safe for
// concurrent use. If the context of a call holds an OpenTelemetry span, each
// event carries it as its traceparent, and Reaper continues that trace.
type Publisher struct {
	js     jetstream.JetStream
	prefix string
}

// PublisherOption configures a [Publisher].
type PublisherOption func(*Publisher)

// WithSubjectPrefix matches the service's nats.subject_prefix setting.
func WithSubjectPrefix(prefix string) PublisherOption {
	return func(p *Publisher) { p.prefix = prefix }
}

// NewPublisher returns a publisher that sends through js.
func NewPublisher(js jetstream.JetStream, opts ...PublisherOption) *Publisher {
	p := &Publisher{js: js}
	for _, opt := range opts {
		opt(p)
	}
	return p
}

// Publish returns once JetStream has stored the event. An event without an ID
// gets a random one, so set the ID yourself if a retry must count as the same
// event. Time is left alone, because the stored time is the better clock.
func (p *Publisher) Publish(ctx context.Context, e Event) error {
	msg, err := p.message(e, traceparent(ctx))
	if err != nil {
		return err
	}
	if _, err := p.js.PublishMsg(ctx, msg); err != nil {
		return publishError(msg.Subject, err)
	}
	return nil
}

// PublishAll is [Publisher.Publish] for many events, with many in flight at once.
// If one is invalid, none is sent. After any other error, some may be stored.
func (p *Publisher) PublishAll(ctx context.Context, all []Event) error {
	msgs := make([]*nats.Msg, len(all))
	parent := traceparent(ctx)
	for i, e := range all {
		var err error
		if msgs[i], err = p.message(e, parent); err != nil {
			return fmt.Errorf("event %d of %d: %w", i+1, len(all), err)
		}
	}
	for start := 0; start < len(msgs); start += publishWindow {
		if stored, err := p.send(ctx, msgs[start:min(start+publishWindow, len(msgs))]); err != nil {
			failed := start + stored
			return fmt.Errorf("event %d of %d: %w", failed+1, len(all), publishError(msgs[failed].Subject, err))
		}
	}
	return nil
}

// send returns how many messages, from the first, are known to be stored.
func (p *Publisher) send(ctx context.Context, msgs []*nats.Msg) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, ackTimeout)
		defer cancel()
	}
	var sendErr error
	acks := make([]jetstream.PubAckFuture, 0, len(msgs))
	for _, msg := range msgs {
		ack, err := p.js.PublishMsgAsync(msg)
		if err != nil {
			sendErr = err
			break
		}
		acks = append(acks, ack)
	}
	for i, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return i, err
		case <-ctx.Done():
			return i, ctx.Err()
		}
	}
	return len(acks), sendErr
}

// traceparent is empty without a span. It needs no global propagator.
func traceparent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier.Get("traceparent")
}

func (p *Publisher) message(e Event, traceparent string) (*nats.Msg, error) {
	if err := Validate(e); err != nil {
		return nil, err
	}
	body, err := json.Marshal(e.visit(stamper{}))
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Subject(), err)
	}
	msg := nats.NewMsg(WithPrefix(p.prefix, e.Subject()))
	msg.Data = body
	// JetStream silently drops a message whose Nats-Msg-Id it has just seen. A
	// digest drops true repeats, but not a second event that reuses an id.
	digest := sha256.Sum256(append([]byte(msg.Subject+"\n"), body...))
	msg.Header.Set(jetstream.MsgIDHeader, hex.EncodeToString(digest[:]))
	msg.Header.Set(NativeHeader, "1")
	if traceparent != "" {
		msg.Header.Set("traceparent", traceparent)
	}
	return msg, nil
}

// stamper gives a random id to an event that has none.
type stamper struct{ passOver }

func (stamper) meta(m *Meta) {
	if m.ID == "" {
		m.ID = rand.Text()
	}
}

func publishError(subject string, err error) error {
	switch {
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return fmt.Errorf("no stream captures the subject %q; start Reaper once so that it creates one, "+
			"and check that the subject prefix matches its nats.subject_prefix: %w", subject, err)
	case errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("publish %s: the event is larger than the server's max_payload; "+
			"name a prefix in place of many keys, or raise that limit: %w", subject, err)
	}
	return fmt.Errorf("publish %s: %w", subject, err)
}
