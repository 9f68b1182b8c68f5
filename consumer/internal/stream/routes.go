package stream

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/consumer/internal/source"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// Route says that the messages on a subject are, or yield, events of one kind.
type Route struct {
	// Subject is as published. A source's may have wildcards.
	Subject, Event string
	// Mapped marks a source's route.
	Mapped bool
	// taken says that upstream uses this subject of Reaper's for messages of its own shape.
	taken bool
}

// Routes are some of one stream's.
type Routes []Route

// FindRoutes returns the routes that each stream captures; "" has those that Reaper's own is to get.
func FindRoutes(
	ctx context.Context, js jetstream.JetStream, cfg config.NATS, sources []config.Source,
) (map[string]Routes, error) {
	byStream, err := Find(ctx, js, cfg)
	if err != nil {
		return nil, err
	}
	routes := map[string]Routes{}
	for name, captured := range byStream {
		for _, event := range captured {
			r := Route{Subject: events.WithPrefix(cfg.SubjectPrefix, event), Event: event}
			// A wildcard for some other event takes nothing, or it could swallow restores.
			r.taken = slices.ContainsFunc(sources, func(s config.Source) bool {
				return s.Subject == r.Subject || s.Event == event && source.Covers(s.Subject, r.Subject)
			})
			routes[name] = append(routes[name], r)
		}
	}
	for _, s := range sources {
		names, err := streamsOf(ctx, js, NamesFor(cfg), s.Subject)
		if err != nil {
			return nil, fmt.Errorf("find the streams for source %s: %w", s.Subject, err)
		}
		for _, name := range names {
			routes[name] = append(routes[name], Route{Subject: s.Subject, Event: s.Event, Mapped: true})
		}
	}
	return routes, nil
}

// streamsOf returns the streams that capture any of a source's subject. If none is
// the application's, it returns "": Reaper's own stream is to capture all of it.
func streamsOf(ctx context.Context, js jetstream.JetStream, own Names, subject string) ([]string, error) {
	var names []string
	listing := js.StreamNames(ctx, jetstream.WithStreamListSubject(subject))
	for name := range listing.Name() {
		if name != own.Work && name != own.Receipts && name != own.Commits {
			names = append(names, name)
		}
	}
	if err := listing.Err(); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(names, func(name string) bool { return name != own.Events }) {
		return []string{""}, nil
	}
	return names, nil
}

// Subjects returns what a consumer must filter by, or a stream capture, to get the routes' messages.
func (routes Routes) Subjects() []string {
	subjects := make([]string, len(routes))
	for i, r := range routes {
		subjects[i] = r.Subject
	}
	return source.Disjoint(subjects)
}

// Messages returns one message for each kind of event that a fetched one is, or may yield.
func (routes Routes) Messages(batch []jetstream.Msg) ([]handlers.Message, error) {
	filters := routes.Subjects()
	messages := make([]handlers.Message, 0, len(batch))
	for _, m := range batch {
		meta, err := m.Metadata()
		if err != nil {
			return nil, err
		}
		subject := m.Subject()
		message := handlers.Message{Header: store.Header(m.Headers()), Body: m.Data(),
			Stream: meta.Stream, Sequence: meta.Sequence.Stream, Stored: meta.Timestamp}
		taken := routes.taking(subject, m.Headers().Get(events.NativeHeader) != "")
		for _, r := range taken {
			message.Subject, message.Source = r.Event, ""
			if r.Mapped {
				message.Source = store.Text(subject)
			}
			messages = append(messages, message)
		}
		if len(taken) == 0 && !slices.ContainsFunc(filters, func(f string) bool { return source.Covers(f, subject) }) {
			// Another process set the filter. The unknown subject makes this a dead letter.
			message.Subject = store.Text(subject)
			messages = append(messages, message)
		}
	}
	return messages, nil
}

// taking returns the routes that a message takes. What Reaper published itself is never mapped.
func (routes Routes) taking(subject string, native bool) Routes {
	var taken Routes
	for _, r := range routes {
		sameEvent := func(other Route) bool { return other.Mapped && other.Event == r.Event }
		switch {
		case !r.Mapped && r.Subject == subject && (native || !r.taken):
			taken = append(taken, r)
		case r.Mapped && !native && source.Covers(r.Subject, subject) && !slices.ContainsFunc(taken, sameEvent):
			taken = append(taken, r)
		}
	}
	return taken
}
