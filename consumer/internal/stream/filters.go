package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/store"
)

// ErrFilterLacks says that a consumer passes over events that this process reads. An
// older process causes this when it starts, by setting the filter to the subjects it knows.
var ErrFilterLacks = errors.New("its filter lacks a subject")

// lacking returns those of the subjects that a consumer's filter does not list.
func lacking(cfg jetstream.ConsumerConfig, subjects []string) []string {
	if cfg.FilterSubject == "" && len(cfg.FilterSubjects) == 0 {
		return nil
	}
	return Uncovered(append(slices.Clone(cfg.FilterSubjects), cfg.FilterSubject), subjects)
}

// laneInfo reads a lane's consumer. It fails while the filter lacks a subject,
// because the ack floor then passes events that were never applied.
func (b *Binding) laneInfo(ctx context.Context, l Lane) (*jetstream.ConsumerInfo, error) {
	info, err := b.ConsumerInfo(ctx, l.Consumer)
	if err != nil {
		return nil, err
	}
	if missing := lacking(info.Config, l.Routes.Subjects()); len(missing) > 0 {
		return nil, fmt.Errorf("consumer %s on stream %s: %w: %s",
			info.Name, info.Stream, ErrFilterLacks, strings.Join(missing, ", "))
	}
	if added := l.Routes.unrecorded(info.Config); len(added) > 0 {
		return nil, fmt.Errorf("%w: another process set up consumer %s on stream %s without that of %s on %s",
			ErrSourceUnread, info.Name, info.Stream, added[0].Event, added[0].Subject)
	}
	return info, nil
}

// laneConsumer sets up a lane's consumer, and opens a gap if its old filter or sources may have passed over events.
func (b *Binding) laneConsumer(
	ctx context.Context, stream jetstream.Stream, durable string, routes Routes, ackWait time.Duration,
) (jetstream.Consumer, error) {
	name := stream.CachedInfo().Config.Name
	var missing []string
	var added Routes
	old, err := stream.Consumer(ctx, durable)
	if err == nil {
		missing = lacking(old.CachedInfo().Config, routes.Subjects())
		added = routes.unrecorded(old.CachedInfo().Config)
	} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, fmt.Errorf("consumer %s on stream %s: %w", durable, name, err)
	}
	if len(missing) == 0 && len(added) == 0 {
		return b.durable(ctx, name, durable, routes, ackWait)
	}

	// No process moves the mark while the filter lacks a subject.
	marks, err := b.db.Marks(ctx)
	if err != nil {
		return nil, err
	}
	var applied uint64
	if i := slices.IndexFunc(marks, func(m store.Mark) bool { return m.Stream == name }); i >= 0 {
		applied = marks[i].Sequence
	}
	look := func() error {
		if err := b.checkAdded(ctx, name, added); err != nil {
			return err
		}
		return b.checkSkipped(ctx, name, durable, missing, applied)
	}
	// The first look comes before the mended filter hides the cause. The second sees what arrived in between.
	if err := look(); err != nil {
		return nil, err
	}
	mended, err := b.durable(ctx, name, durable, routes, ackWait)
	if err != nil {
		return nil, err
	}
	return mended, look()
}

// checkSkipped opens a gap if the stream may have had a message on a missing subject after the sequence applied.
func (b *Binding) checkSkipped(ctx context.Context, name, durable string, missing []string, applied uint64) error {
	info, err := b.Info(ctx, name)
	if err != nil || info.State.LastSeq <= applied {
		return err
	}
	for _, subject := range missing {
		_, found, err := b.stored(ctx, name, getRequest{NextBy: subject, From: applied + 1})
		if err != nil {
			return err
		}
		// An interest stream keeps no message that no consumer wants.
		if found || info.Config.Retention == jetstream.InterestPolicy {
			return b.openGap(ctx, b.db.Reader, "filter "+durable+" "+evidence(MarkAt(info, applied)),
				fmt.Sprintf("consumer %s on stream %s did not read %s, and may have skipped events after sequence %d",
					durable, name, subject, applied))
		}
	}
	return nil
}
