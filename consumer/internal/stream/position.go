package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// checkPatience is how long an intake check waits before the cleanups wait instead.
const checkPatience = time.Second

// coverage is the events that a position stands for.
type coverage struct {
	// name is what a waiting cleanup calls these events.
	name   string
	outbox func(context.Context) (store.OutboxLook, error)
	lanes  []Lane
}

// CheckIntake finds out whether every event that protects data, and was stored before
// the check began, is applied. What it cannot find out counts as behind.
func (b *Binding) CheckIntake(ctx context.Context) (handlers.Look, error) {
	protecting := coverage{
		name:   "restores, holds or registrations",
		outbox: b.db.LookAtOutbox,
		lanes:  slices.DeleteFunc(slices.Clone(b.Lanes), func(l Lane) bool { return !l.protects }),
	}
	position, err := protecting.begin(ctx)
	if err != nil {
		return handlers.Look{}, err
	}
	check := handlers.Look{At: position.At}
	if _, err := b.await(ctx, protecting, position, checkPatience); err != nil {
		check.Behind = err.Error()
	}
	return check, ctx.Err()
}

// Reach is handlers.Batch.Reach. Its position covers every event, deletions included.
// What it cannot find out counts as behind, so it fails only when ctx ends.
func (b *Binding) Reach(
	ctx context.Context, from store.Position, patience time.Duration,
) (to store.Position, behind string, err error) {
	everything := coverage{name: "earlier events", outbox: b.db.LookAtWholeOutbox, lanes: b.Lanes}
	to = from
	if to.At.IsZero() {
		to, err = everything.begin(ctx)
	}
	if err == nil {
		to, err = b.await(ctx, everything, to, patience)
	}
	if err != nil {
		behind = err.Error()
	}
	return to, behind, ctx.Err()
}

// begin takes the first half of a position: the clock and the outbox's newest event.
func (c coverage) begin(ctx context.Context) (store.Position, error) {
	outbox, err := c.outbox(ctx)
	if err != nil {
		return store.Position{}, fmt.Errorf("read the outbox: %w", err)
	}
	return store.Position{At: outbox.At, Outbox: outbox.Newest}, nil
}

// await follows an event's own way: the outbox, then its stream, then what is applied.
// It returns as much of the position as is known, and an error unless that is reached.
func (b *Binding) await(
	ctx context.Context, c coverage, p store.Position, patience time.Duration,
) (store.Position, error) {
	giveUp := time.Now().Add(patience)
	if p.Streams == nil && p.Outbox > 0 {
		err := until(ctx, giveUp, c.name+" are still in the outbox", func() (bool, error) {
			outbox, err := c.outbox(ctx)
			return outbox.Oldest == 0 || outbox.Oldest > p.Outbox, err
		})
		if err != nil {
			return p, err
		}
	}
	if err := b.checkSourceStreams(ctx); err != nil {
		return p, err
	}
	sequences, err := b.lastSequences(ctx, p.Streams)
	if err != nil {
		return p, err
	}
	p.Streams = sequences

	var waiting errgroup.Group
	for _, l := range c.lanes {
		last := sequences[l.Stream()]
		waiting.Go(func() error {
			return until(ctx, giveUp, c.name+" on stream "+l.Stream()+" are not yet applied", func() (bool, error) {
				through, err := b.appliedThrough(ctx, l, last)
				return through >= last, err
			})
		})
	}
	if err := waiting.Wait(); err != nil {
		return p, err
	}
	// What expired unread looks applied.
	return p, b.checkHistory(ctx, false)
}

// lastSequences returns a copy of noted that has every bound stream. A sequence that was
// noted stays, unless its stream now ends before it, as after the stream was recreated.
func (b *Binding) lastSequences(ctx context.Context, noted map[string]uint64) (map[string]uint64, error) {
	names := slices.Collect(maps.Keys(b.captured))
	present := make([]uint64, len(names))
	var asking errgroup.Group
	for i, name := range names {
		asking.Go(func() error {
			info, err := b.Info(ctx, name)
			if err == nil {
				present[i] = info.State.LastSeq
			}
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	sequences := map[string]uint64{}
	maps.Copy(sequences, noted)
	for i, name := range names {
		if last, ok := noted[name]; !ok || last > present[i] {
			sequences[name] = present[i]
		}
	}
	return sequences, nil
}

// appliedThrough returns the sequence, at most last, up to which the lane has
// acked every message. NumPending can be stale, and the ack floor lags behind
// other subjects, so it asks for the first message after the floor.
func (b *Binding) appliedThrough(ctx context.Context, l Lane, last uint64) (uint64, error) {
	info, err := b.laneInfo(ctx, l)
	if err != nil {
		return 0, err
	}
	floor := info.AckFloor.Stream
	if floor >= last {
		return last, nil
	}
	subjects := l.Routes.Subjects()
	through := slices.Repeat([]uint64{last}, len(subjects))
	var asking errgroup.Group
	for i, subject := range subjects {
		asking.Go(func() error {
			next, found, err := b.stored(ctx, l.Stream(), getRequest{NextBy: subject, From: floor + 1})
			if found {
				through[i] = min(last, next.Sequence-1)
			}
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return 0, err
	}
	return slices.Min(through), nil
}

// until waits for done, and after giveUp fails with the text behind.
func until(ctx context.Context, giveUp time.Time, behind string, done func() (bool, error)) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if time.Now().After(giveUp) || ctx.Err() != nil {
			return errors.New(behind)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}
