package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Extent is a part of a stream. It starts at the sequence From, or else at the time Since.
type Extent struct {
	Subjects     []string
	From         uint64
	Since, Until time.Time
}

// Scan hands over the messages that the stream held at info, in order and in
// batches. It acks nothing and disturbs no other consumer.
func (b *Binding) Scan(
	ctx context.Context, info *jetstream.StreamInfo, e Extent, take func([]jetstream.Msg) error,
) error {
	// A fetch that times out on a busy host drops what was on its way. A new consumer goes on from there.
	for failures := 0; ; failures++ {
		err := b.scanOnce(ctx, info, e, func(batch []jetstream.Msg) error {
			if len(batch) > 0 {
				last, _ := batch[len(batch)-1].Metadata() // scanOnce has read it
				e.From = last.Sequence.Stream + 1
				failures = 0
			}
			return take(batch)
		})
		if !errors.Is(err, errLostDelivery) || failures == 3 {
			return err
		}
	}
}

func (b *Binding) scanOnce(
	ctx context.Context, info *jetstream.StreamInfo, e Extent, take func([]jetstream.Msg) error,
) error {
	name := info.Config.Name
	want := jetstream.ConsumerConfig{FilterSubjects: e.Subjects, AckPolicy: jetstream.AckNonePolicy,
		InactiveThreshold: 5 * time.Minute, MemoryStorage: true,
		// Left at 0, it would inherit the stream's limit, which a consumer without acks may not have.
		MaxAckPending: -1}
	if limit := info.Config.ConsumerLimits.InactiveThreshold; limit > 0 {
		want.InactiveThreshold = min(want.InactiveThreshold, limit)
	}
	if e.From > info.State.LastSeq || info.State.Msgs == 0 {
		return nil
	} else if e.From > 0 {
		want.DeliverPolicy, want.OptStartSeq = jetstream.DeliverByStartSequencePolicy, e.From
	} else if e.Since.After(info.State.FirstTime) {
		want.DeliverPolicy, want.OptStartTime = jetstream.DeliverByStartTimePolicy, &e.Since
	}
	c, err := b.js.CreateConsumer(ctx, name, want)
	if err != nil {
		return fmt.Errorf("read stream %s: %w", name, err)
	}
	defer func() { _ = b.js.DeleteConsumer(context.WithoutCancel(ctx), name, c.CachedInfo().Name) }()

	var delivered uint64
	for pending := c.CachedInfo().NumPending; pending > 0 && ctx.Err() == nil; {
		batch, err := Fetch(c, BatchEvents)
		if err == nil && len(batch) == 0 {
			var now *jetstream.ConsumerInfo
			if now, err = b.ConsumerInfo(ctx, c); err == nil {
				pending = now.NumPending + now.Delivered.Consumer - delivered
				if now.Delivered.Consumer != delivered {
					err = errLostDelivery
				}
			}
		}
		if err != nil {
			return fmt.Errorf("read stream %s: %w", name, err)
		}
		for i, m := range batch {
			meta, err := m.Metadata()
			delivered++
			if err != nil || meta.Sequence.Consumer != delivered {
				return fmt.Errorf("read stream %s: %w", name, errLostDelivery)
			}
			pending = meta.NumPending
			if meta.Sequence.Stream > info.State.LastSeq || !e.Until.IsZero() && meta.Timestamp.After(e.Until) {
				batch = batch[:i]
				pending = 0
				break
			}
		}
		if err := take(batch); err != nil {
			return err
		}
	}
	return ctx.Err()
}

var errLostDelivery = errors.New("messages were lost on their way here; run the command again")
