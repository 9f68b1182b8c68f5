package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/source"
	"github.com/reaper/reaper/store"
)

const (
	// sourcesKey, in a consumer's metadata, has a line "EVENT SUBJECT" for each protecting source that it is read
	// for. Its filter cannot tell, as several sources may share a subject.
	sourcesKey = "reaper.sources"
	// addedSourceEvidence starts the stored evidence of a gap that a new source opened. The stream's name follows.
	addedSourceEvidence = "source "
)

// ErrSourceUnread says that some of a source's messages are not read until the streams are set up again.
var ErrSourceUnread = errors.New("a source is not read in full")

func (routes Routes) protectingSources() Routes {
	return slices.DeleteFunc(slices.Clone(routes), func(r Route) bool { return !r.Mapped || !protects(r.Event) })
}

// sourcesRecord is the value for sourcesKey.
func (routes Routes) sourcesRecord() string {
	var lines []string
	for _, r := range routes.protectingSources() {
		lines = append(lines, r.Event+" "+r.Subject)
	}
	return strings.Join(lines, "\n")
}

// unrecorded returns the protecting sources that a consumer has not been read for.
func (routes Routes) unrecorded(cfg jetstream.ConsumerConfig) Routes {
	lines := strings.Split(cfg.Metadata[sourcesKey], "\n")
	return slices.DeleteFunc(routes.protectingSources(), func(r Route) bool {
		return slices.ContainsFunc(lines, func(line string) bool {
			event, subject, _ := strings.Cut(line, " ")
			return event == r.Event && source.Covers(subject, r.Subject)
		})
	})
}

// checkAdded opens a gap if a stream has messages for a source that is new to its consumer. The consumer does
// not go back for them, while the deletions that they take back may be applied, or be read from the start.
func (b *Binding) checkAdded(ctx context.Context, name string, added Routes) error {
	for _, r := range added {
		first, found, err := b.stored(ctx, name, getRequest{NextBy: r.Subject, From: 1})
		if err != nil {
			return err
		}
		if !found {
			continue
		}
		info, err := b.Info(ctx, name)
		if err != nil {
			return err
		}
		proof := fmt.Sprint(addedSourceEvidence, evidence(MarkAt(info, info.State.LastSeq)), " ", r.Event, " ", r.Subject)
		cause := fmt.Sprintf("a source of %s on %s was added, and stream %s has earlier messages for it from sequence %d",
			r.Event, r.Subject, name, first.Sequence)
		if err := b.openGap(ctx, b.db.Reader, proof, cause); err != nil {
			return err
		}
	}
	return nil
}

// AddedSource returns the stream of a gap that a new source opened. What is missing there lies before the mark.
func AddedSource(g store.Gap) (stream string, ok bool) {
	rest, ok := strings.CutPrefix(g.Evidence, addedSourceEvidence)
	stream, _, _ = strings.Cut(rest, " ")
	return stream, ok
}

// checkSourceStreams notices a stream that has begun to capture a source's subject since the set-up.
func (b *Binding) checkSourceStreams(ctx context.Context) error {
	asked := map[string]bool{}
	for _, s := range b.sources {
		if asked[s.Subject] {
			continue
		}
		asked[s.Subject] = true
		names, err := streamsOf(ctx, b.js, b.Names, s.Subject)
		if err != nil {
			return fmt.Errorf("find the streams for source %s: %w", s.Subject, err)
		}
		route := Route{Subject: s.Subject, Event: s.Event, Mapped: true}
		for _, name := range names {
			if name != "" && !slices.Contains(b.captured[name], route) {
				return fmt.Errorf("%w: stream %s now captures %s too", ErrSourceUnread, name, s.Subject)
			}
		}
	}
	return nil
}
