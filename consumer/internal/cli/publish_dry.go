package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/consumer/internal/source"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// maxPreviews bounds the memory of a dry run, as one message may yield many events.
const maxPreviews = 1_000_000

// dryRunOptions are the flags of publish --dry-run.
type dryRunOptions struct {
	enabled bool
	// source says that the input has upstream's shape, though its subject is also an event's.
	source  bool
	headers []string
}

// previewed is one event of the input, or one that a message of the input yields.
type previewed struct {
	Line int `json:"line"`
	handlers.Preview
}

type dryRunResult struct {
	DryRun bool        `json:"dry_run"`
	Events []previewed `json:"events"`
	// Skipped has the lines of the messages that yield no event.
	Skipped []int `json:"skipped"`
}

// subjectBody is an event that is not yet decoded.
type subjectBody struct {
	subject string
	body    []byte
}

// mapping gives the events that one message stands for.
type mapping func(message []byte) ([]subjectBody, error)

func (a *app) publishDryRun(ctx context.Context, subject, path string, options dryRunOptions) error {
	upstream := options.source || !slices.Contains(events.Subjects(), subject)
	eventsOf := mapping(func(message []byte) ([]subjectBody, error) { return []subjectBody{{subject, message}}, nil })
	if upstream {
		var err error
		if eventsOf, err = a.sourceMapping(ctx, subject, options.headers); err != nil {
			return misuse(err)
		}
	} else if len(options.headers) > 0 {
		return misuse(errors.New("--header is for the messages of a source"))
	}
	documents, err := a.readDocuments(ctx, path, upstream)
	if err != nil {
		return misuse(err)
	}
	if len(a.cfg.Buckets) == 0 {
		a.log.Warn().Msg("no bucket is configured, so keys are not checked against any; give the service's --config")
	}

	result := dryRunResult{DryRun: true, Events: []previewed{}, Skipped: []int{}}
	check, now := a.newChecker(), time.Now()
	for _, d := range documents {
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		yielded, err := eventsOf(d.body)
		if err != nil {
			check.refuse(d.line, err)
		} else if len(yielded) == 0 {
			result.Skipped = append(result.Skipped, d.line)
		}
		for _, e := range yielded {
			_, preview := check.event(d.line, e.subject, e.body, now)
			result.Events = append(result.Events, previewed{d.line, preview})
		}
		if len(result.Events) > maxPreviews {
			return misuse(fmt.Errorf("the input has more than the limit of %d events for a dry run; split it",
				maxPreviews))
		}
		if check.full() {
			break
		}
	}
	if err := check.err(); err != nil {
		return misuse(err)
	}
	return report(a, result, func(w io.Writer) { printPreviews(w, result) })
}

// sourceMapping runs every source that reads the subject, as intake does.
func (a *app) sourceMapping(ctx context.Context, subject string, headers []string) (mapping, error) {
	programs, err := a.cfg.Programs()
	if err != nil {
		return nil, err
	}
	var kinds []string
	for _, s := range programs {
		if source.Covers(s.Subject, subject) && !slices.Contains(kinds, s.Event) {
			kinds = append(kinds, s.Event)
		}
	}
	if len(kinds) == 0 {
		return nil, fmt.Errorf("no source reads the subject %q; give that of a source in --config, or an event: %s",
			subject, strings.Join(events.Subjects(), ", "))
	}
	header := map[string][]string{}
	for _, line := range headers {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, errors.New(`write each --header as "Name: value"`)
		}
		header[name] = append(header[name], strings.TrimSpace(value))
	}
	return func(message []byte) ([]subjectBody, error) {
		var all []subjectBody
		for _, kind := range kinds {
			bodies, err := programs.Map(ctx, kind, subject, header, message)
			if err != nil {
				return nil, err
			}
			for _, body := range bodies {
				all = append(all, subjectBody{kind, body})
			}
		}
		return all, nil
	}, nil
}

func printPreviews(w io.Writer, result dryRunResult) {
	fmt.Fprintln(w, "LINE\tEVENT\tTENANT\tNAME\tDEADLINE\tWOULD DELETE")
	for _, p := range result.Events {
		for _, target := range targetsOf(p.Preview) {
			row(w, fmt.Sprint(p.Line), p.Subject, p.Tenant, p.Name, when(p.Deadline), target)
		}
	}
	fmt.Fprintf(w, "Checked %s.", english.Plural(len(result.Events), "event", ""))
	if n := len(result.Skipped); n > 0 {
		fmt.Fprintf(w, " %s yielded none, the first on line %d.", english.Plural(n, "message", ""), result.Skipped[0])
	}
	fmt.Fprintln(w, " This was a dry run: nothing was published, and no guard was asked.")
}

// targetsOf says in words what an event would delete.
func targetsOf(p handlers.Preview) []string {
	var targets []string
	for _, a := range p.Deletes {
		place := strings.TrimPrefix(a.Bucket+"/"+a.Key, "/")
		switch {
		case a.Role == store.Multipart && a.Prefix:
			place = "unfinished uploads under " + place
		case a.Role == store.Multipart:
			place = "the unfinished upload to " + place
		case a.Prefix:
			place = "everything under " + place
		}
		targets = append(targets, place)
	}
	switch {
	case p.Deadline.IsZero():
	case p.Kind == store.File:
		targets = append(targets, "what is registered for the file")
	case p.Kind == store.Project, p.Kind == store.Tenant:
		targets = append(targets, "every file of the "+string(p.Kind))
	case p.Kind == store.Upload && len(targets) == 0:
		targets = append(targets, "what is registered for the upload")
	}
	if len(targets) == 0 {
		return []string{"nothing"}
	}
	return targets
}
