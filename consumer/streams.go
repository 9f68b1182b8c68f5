package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
)

const (
	eventsStream = "REAPER_EVENTS"
	workStream   = "REAPER_WORK"
	doneStream   = "REAPER_DONE"
	// witnessStream holds the token of the latest commit; see witness.
	witnessStream  = "REAPER_WITNESS"
	witnessSubject = "reaper.witness"
	workSubject    = "reaper.cleanup.batch"

	keepConsumer   = "reaper-keep"
	deleteConsumer = "reaper-delete"
	purgeConsumer  = "reaper-purge"

	// ownerKey, in a stream's metadata, marks the streams that Reaper created and may change.
	ownerKey = "reaper.owner"
)

// protects reports whether events on a subject can only keep data. They have a
// consumer of their own, and no claim is made while it is behind.
func protects(subject string) bool {
	return !slices.Contains([]string{events.SubjectFileDeleted, events.SubjectUploadAbandoned, events.SubjectTranscodeFailed,
		events.SubjectObjectSuperseded, events.SubjectProjectDeleted, events.SubjectTenantDeleted}, subject)
}

// lane is a durable consumer of events on one stream.
type lane struct {
	consumer jetstream.Consumer
	protects bool
	// subjects maps each subject as published to its event's name.
	subjects map[string]string
}

// EnsureStreams creates what is missing for events to be stored.
func EnsureStreams(ctx context.Context, js jetstream.JetStream, cfg config.NATS) error {
	_, err := bind(ctx, js, cfg)
	return err
}

// findStreams returns the events that each stream captures; "" has those that none does.
func findStreams(ctx context.Context, js jetstream.JetStream, cfg config.NATS) (map[string][]string, error) {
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

// bind is findStreams, after giving REAPER_EVENTS the subjects that no stream captures.
func bind(ctx context.Context, js jetstream.JetStream, cfg config.NATS) (map[string][]string, error) {
	byStream, err := findStreams(ctx, js, cfg)
	if err != nil || len(byStream[""]) == 0 {
		return byStream, err
	}
	var subjects []string
	for _, event := range byStream[""] {
		subjects = append(subjects, events.WithPrefix(cfg.SubjectPrefix, event))
	}
	stream, err := ensureStream(ctx, js, jetstream.StreamConfig{Name: eventsStream, Subjects: subjects, Replicas: cfg.Replicas, MaxAge: cfg.MaxAge})
	if err != nil {
		return nil, err
	}
	have := stream.CachedInfo().Config
	if all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(have.Subjects, subjects)))); len(all) > len(have.Subjects) {
		if have.Metadata[ownerKey] == "" {
			return nil, fmt.Errorf("no stream captures %v, and Reaper did not create %s, so it will not change it; add the subjects to a stream", subjects, eventsStream)
		}
		have.Subjects = all
		if _, err := js.UpdateStream(ctx, have); err != nil {
			return nil, fmt.Errorf("add subjects to %s: %w", eventsStream, err)
		}
	}
	byStream[eventsStream] = append(byStream[eventsStream], byStream[""]...)
	delete(byStream, "")
	return byStream, nil
}

// ensureStream creates a stream as Reaper's own unless it exists.
func ensureStream(ctx context.Context, js jetstream.JetStream, want jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, want.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		want.Metadata = map[string]string{ownerKey: "reaper"}
		stream, err = js.CreateStream(ctx, want)
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", want.Name, err)
	}
	return stream, nil
}

// tune applies nats.replicas and nats.max_age to a stream that Reaper created.
func (s *session) tune(ctx context.Context, stream jetstream.Stream) error {
	have := stream.CachedInfo().Config
	want := have
	if want.Replicas = s.cfg.NATS.Replicas; have.Name == eventsStream || have.Name == doneStream {
		want.MaxAge = s.cfg.NATS.MaxAge
		if want.MaxAge > 0 {
			want.Duplicates = min(want.Duplicates, want.MaxAge)
		}
	}
	if have.Metadata[ownerKey] == "" || want.Replicas == have.Replicas && want.MaxAge == have.MaxAge {
		return nil
	}
	_, err := s.js.UpdateStream(ctx, want)
	return err
}

// setUp creates the streams and consumers. Any number of processes may do so at once.
func (s *session) setUp(ctx context.Context) error {
	cfg := s.cfg.NATS
	for _, want := range []jetstream.StreamConfig{
		{Name: workStream, Subjects: []string{"reaper.cleanup.>"}, Replicas: cfg.Replicas, Retention: jetstream.WorkQueuePolicy},
		witnessConfig(cfg),
		{Name: doneStream, Subjects: []string{events.ReceiptPrefix + ">"}, Replicas: cfg.Replicas, MaxAge: cfg.MaxAge},
	} {
		stream, err := ensureStream(ctx, s.js, want)
		if err == nil {
			err = s.tune(ctx, stream)
		}
		if err != nil {
			return err
		}
	}
	var err error
	if s.work, err = s.durable(ctx, workStream, purgeConsumer, nil); err != nil {
		return err
	}
	byStream, err := bind(ctx, s.js, cfg)
	if err != nil {
		return err
	}
	s.streams = byStream
	for _, name := range slices.Sorted(maps.Keys(byStream)) {
		if err := s.addLanes(ctx, name); err != nil {
			return err
		}
	}
	return s.checkHistory(ctx, false)
}

func (s *session) addLanes(ctx context.Context, name string) error {
	stream, err := s.js.Stream(ctx, name)
	if err == nil {
		err = s.tune(ctx, stream)
	}
	if err != nil {
		return fmt.Errorf("stream %s: %w", name, err)
	}
	for durable, protecting := range map[string]bool{keepConsumer: true, deleteConsumer: false} {
		l := lane{protects: protecting, subjects: s.subjectsOf(name, protecting)}
		if len(l.subjects) == 0 {
			continue
		}
		if err := s.checkInterest(ctx, stream, durable); err != nil {
			return err
		}
		if l.consumer, err = s.durable(ctx, name, durable, slices.Sorted(maps.Keys(l.subjects))); err != nil {
			return err
		}
		s.lanes = append(s.lanes, l)
	}
	return nil
}

// durable never gives up on a message, so its ack floor passes only what was applied.
func (s *session) durable(ctx context.Context, stream, name string, subjects []string) (jetstream.Consumer, error) {
	c, err := s.js.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{Durable: name, FilterSubjects: subjects,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: s.cfg.Purge.Lease, MaxDeliver: -1, MaxAckPending: 32 * intakeBatch})
	if err != nil {
		return nil, fmt.Errorf("consumer %s on stream %s: %w", name, stream, err)
	}
	return c, nil
}

// subjectsOf maps the subjects of one of a stream's two lanes, as published, to their events' names.
func (s *session) subjectsOf(stream string, protecting bool) map[string]string {
	subjects := map[string]string{}
	for _, event := range s.streams[stream] {
		if protects(event) == protecting {
			subjects[events.WithPrefix(s.cfg.NATS.SubjectPrefix, event)] = event
		}
	}
	return subjects
}

func witnessConfig(cfg config.NATS) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: witnessStream, Subjects: []string{witnessSubject}, Replicas: cfg.Replicas, MaxMsgs: 1}
}
