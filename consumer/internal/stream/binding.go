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

// New prepares a binding. It sends nothing.
func New(js jetstream.JetStream, db *store.DB, cfg config.Config, log zerolog.Logger) *Binding {
	return &Binding{Names: NamesFor(cfg.NATS), js: js, db: db, cfg: cfg.NATS, sources: cfg.Sources, log: log}
}

// Observe finds the streams that exist, and changes nothing.
func (b *Binding) Observe(ctx context.Context) (err error) {
	b.captured, err = FindRoutes(ctx, b.js, b.cfg, b.sources)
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
	b.captured, err = bind(ctx, b.js, b.cfg, b.sources)
	if err != nil {
		return err
	}
	if _, err := ensureStream(ctx, b.js, b.commitsConfig()); err != nil {
		return err
	}
	return b.checkHistory(ctx, false)
}

// Streams returns the names of the streams that capture events, sorted.
func (b *Binding) Streams() []string { return slices.Sorted(maps.Keys(b.captured)) }

// Ensure creates what is missing for events to be stored.
func Ensure(ctx context.Context, js jetstream.JetStream, cfg config.NATS) error {
	_, err := bind(ctx, js, cfg, nil)
	return err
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

// bind is FindRoutes, after giving REAPER_EVENTS the subjects that no stream captures.
func bind(ctx context.Context, js jetstream.JetStream, cfg config.NATS, sources []config.Source) (map[string]Routes, error) {
	byStream, err := FindRoutes(ctx, js, cfg, sources)
	if err != nil || len(byStream[""]) == 0 {
		return byStream, err
	}
	own := NamesFor(cfg).Events
	subjects := byStream[""].Subjects()
	stream, err := ensureStream(ctx, js, jetstream.StreamConfig{Name: own, Subjects: subjects,
		Replicas: cfg.Replicas, MaxAge: cfg.MaxAge})
	if err != nil {
		return nil, err
	}
	have := stream.CachedInfo().Config
	all := source.Disjoint(slices.Concat(have.Subjects, subjects))
	if !slices.Equal(all, slices.Sorted(slices.Values(have.Subjects))) {
		if have.Metadata[OwnerKey] == "" {
			return nil, fmt.Errorf("no stream captures %v, and Reaper did not create %s, so it will not change it; "+
				"add the subjects to a stream", subjects, own)
		}
		have.Subjects = all
		if _, err := js.UpdateStream(ctx, have); err != nil {
			return nil, fmt.Errorf("add subjects to %s: %w", own, err)
		}
	}
	adopt(byStream, own)
	return byStream, nil
}

// adopt gives Reaper's own stream the routes that no other captures.
func adopt(byStream map[string]Routes, own string) {
	if len(byStream[""]) > 0 {
		byStream[own] = append(byStream[own], byStream[""]...)
	}
	delete(byStream, "")
}

// ensureStream creates a stream as Reaper's own unless it exists.
func ensureStream(ctx context.Context, js jetstream.JetStream, want jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, want.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		want.Metadata = map[string]string{OwnerKey: "reaper"}
		stream, err = js.CreateStream(ctx, want)
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", want.Name, err)
	}
	return stream, nil
}
