package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/consumer/internal/source"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// Binding is one process's hold on a deployment's streams. Call one of SetUp,
// Attach and Observe before anything else.
type Binding struct {
	Names Names
	// Lanes and Work are the durable consumers. Only SetUp gives them.
	Lanes []Lane
	Work  jetstream.Consumer

	js      jetstream.JetStream
	db      *store.DB
	cfg     config.NATS
	log     zerolog.Logger
	sources []config.Source
	// captured has the routes that each stream captures.
	captured map[string]Routes
}

// New prepares a binding. It sends nothing. Only Ensure works with a nil db.
func New(js jetstream.JetStream, db *store.DB, cfg config.Config, log zerolog.Logger) *Binding {
	return &Binding{Names: NamesFor(cfg.NATS), js: js, db: db, cfg: cfg.NATS, sources: cfg.Sources, log: log}
}

// Observe finds the streams that exist, and changes nothing.
func (b *Binding) Observe(ctx context.Context) (err error) {
	b.captured, err = b.Check(ctx)
	if err != nil {
		return err
	}
	_, err = b.js.Stream(ctx, b.Names.Events)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		delete(b.captured, "")
		return nil
	}
	adopt(b.captured, b.Names.Events)
	return err
}

// Attach creates what a command needs in order to apply events, but no consumer.
// It also looks for a history gap, which no running service may have noticed yet.
func (b *Binding) Attach(ctx context.Context) (err error) {
	if b.captured, err = b.Check(ctx); err != nil {
		return err
	}
	if err := b.bind(ctx, b.captured); err != nil {
		return err
	}
	if _, err := b.ensureStream(ctx, b.OwnConfig(b.Names.Commits)); err != nil {
		return err
	}
	return b.checkHistory(ctx, false)
}

// Streams returns the names of the streams that capture events, sorted.
func (b *Binding) Streams() []string { return slices.Sorted(maps.Keys(b.captured)) }

// Ensure is Binding.Ensure for a command that has no database.
func Ensure(ctx context.Context, js jetstream.JetStream, cfg config.NATS) error {
	return New(js, nil, config.Config{NATS: cfg}, zerolog.Nop()).Ensure(ctx)
}

// Ensure creates what is missing for events to be stored. Where nothing is, it asks
// only for the names of streams, so that little can stand in the way of a hold.
func (b *Binding) Ensure(ctx context.Context) error {
	byStream, err := FindRoutes(ctx, b.js, b.cfg, nil)
	if err != nil {
		return err
	}
	for name, routes := range byStream {
		if err := b.checkNotForeign(ctx, name, routes); err != nil {
			return err
		}
	}
	if len(byStream[""]) == 0 {
		return nil
	}
	if err := b.checkOwner(ctx); err != nil {
		return err
	}
	if err := b.checkAdoption(ctx, byStream[""]); err != nil {
		return err
	}
	return b.bind(ctx, byStream)
}

// Find returns the events that each stream captures; "" has those that none does.
func Find(ctx context.Context, js jetstream.JetStream, cfg config.NATS) (map[string][]string, error) {
	subjects := events.Subjects()
	names := make([]string, len(subjects))
	var asking errgroup.Group
	for i, event := range subjects {
		asking.Go(func() (err error) {
			names[i], err = js.StreamNameBySubject(ctx, events.WithPrefix(cfg.SubjectPrefix, event))
			if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
				return fmt.Errorf("find the stream for %s: %w", event, err)
			}
			return nil
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	byStream := map[string][]string{}
	for i, name := range names {
		byStream[name] = append(byStream[name], subjects[i])
	}
	return byStream, nil
}

// bind gives Reaper's own stream the subjects that no stream captures, in JetStream and in byStream.
func (b *Binding) bind(ctx context.Context, byStream map[string]Routes) error {
	if len(byStream[""]) == 0 {
		return nil
	}
	own := b.OwnConfig(b.Names.Events)
	own.Subjects = byStream[""].Subjects()
	stream, err := b.ensureStream(ctx, own)
	if err != nil {
		return err
	}
	have := stream.CachedInfo().Config
	all := source.Disjoint(slices.Concat(have.Subjects, own.Subjects))
	if !slices.Equal(all, slices.Sorted(slices.Values(have.Subjects))) {
		if have.Metadata[OwnerKey] == "" {
			return fmt.Errorf("no stream captures %v, and Reaper did not create %s, so it will not change it; "+
				"add the subjects to a stream", own.Subjects, own.Name)
		}
		have.Subjects = all
		keepCreated(&have, stream.CachedInfo())
		if _, err := b.js.UpdateStream(ctx, have); err != nil {
			return fmt.Errorf("add subjects to %s: %w", own.Name, err)
		}
	}
	adopt(byStream, own.Name)
	return nil
}

// adopt gives Reaper's own stream the routes that no other captures.
func adopt(byStream map[string]Routes, own string) {
	if len(byStream[""]) > 0 {
		byStream[own] = append(byStream[own], byStream[""]...)
	}
	delete(byStream, "")
}
