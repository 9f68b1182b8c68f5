package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel/propagation"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/events"
)

const (
	// maxProblems is how many bad events, or unknown fields, are named.
	maxProblems = 20
	// publishOverhead covers the id and the headers that the publisher adds to an event.
	publishOverhead = 256
	publishBatch    = 1000
)

var errNothingPublished = errors.New("nothing was published")

func (a *app) publishCommand() *cobra.Command {
	var dryRun dryRunOptions
	cmd := &cobra.Command{
		Use:   "publish SUBJECT [FILE]",
		Short: "Check events and publish them",
		Long: `Publish events from FILE or standard input: one JSON object, an array of them, or JSON Lines.
All are checked first, against the buckets too if any are configured. If one is wrong, none is published.

--dry-run needs no server, and prints what each event would delete. SUBJECT may then be one that a source
reads, and each JSON value of the input is one of its messages.

Subjects:
  ` + strings.Join(events.Subjects(), "\n  "),
		Example: `  echo '{"tenant_id":"t1","file_id":"f1","bucket":"media","key":"t1/a.jpg"}' | reaper publish file.deleted
  reaper publish upload.abandoned uploads.jsonl
  reaper publish --dry-run prod.files.deleted message.json --config reaper.yaml`,
		ValidArgsFunction: subjectThenFile,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return errors.New("give a subject such as file.deleted, and at most one file")
			}
			if dryRun.enabled {
				return nil
			}
			if dryRun.source || len(dryRun.headers) > 0 {
				return errors.New("--source and --header need --dry-run")
			}
			if !slices.Contains(events.Subjects(), args[0]) {
				return fmt.Errorf("unknown subject %q; a source's needs --dry-run, and the events, "+
					"without nats.subject_prefix, are: %s",
					args[0], strings.Join(events.Subjects(), ", "))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&dryRun.enabled, "dry-run", false, "print what each event would delete, and publish nothing")
	cmd.Flags().BoolVar(&dryRun.source, "source", false,
		"read the input through the sources, though SUBJECT is an event's")
	cmd.Flags().StringArrayVar(&dryRun.headers, "header", nil, "give a source's program this `'Name: value'`")
	cmd.RunE = a.configured(0, func(ctx context.Context, args []string) error {
		subject, path := args[0], "-"
		if len(args) == 2 {
			path = args[1]
		}
		if dryRun.enabled {
			return a.publishDryRun(ctx, subject, path, dryRun)
		}
		return a.publish(ctx, subject, path)
	})
	return cmd
}

func (a *app) publish(ctx context.Context, subject, path string) error {
	documents, batch, err := a.readEvents(ctx, subject, path)
	if err != nil {
		return misuse(errors.Join(err, errNothingPublished))
	}

	conn, err := consumer.Connect(a.cfg.NATS)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := checkSizes(documents, batch, conn.MaxPayload()); err != nil {
		return misuse(errors.Join(err, errNothingPublished))
	}
	js, err := stream.JetStream(conn, a.cfg.NATS)
	if err != nil {
		return err
	}
	if err := consumer.EnsureStreams(ctx, js, a.cfg.NATS); err != nil {
		return err
	}

	publisher := events.NewPublisher(js, events.WithSubjectPrefix(a.cfg.NATS.SubjectPrefix))
	published := 0
	for published < len(batch) {
		// One call carries one traceparent.
		trace, end := documents[published].traceparent, published
		for end < min(len(batch), published+publishBatch) && documents[end].traceparent == trace {
			end++
		}
		traced := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": trace})
		if err := publisher.PublishAll(traced, batch[published:end]); err != nil {
			err = fmt.Errorf("%d of %d events are confirmed, and those from line %d on may not be stored: %w",
				published, len(batch), documents[published].line, err)
			if published > 0 {
				return refused(err)
			}
			return err
		}
		published = end
	}
	result := struct {
		Subject   string `json:"subject"`
		Published int    `json:"published"`
	}{events.WithPrefix(a.cfg.NATS.SubjectPrefix, subject), published}
	return report(a, result, func(w io.Writer) {
		fmt.Fprintf(w, "Published %s to %s.\n", english.Plural(published, "event", ""), result.Subject)
	})
}

// readEvents returns the input's documents and the event of each, if all are valid.
func (a *app) readEvents(ctx context.Context, subject, path string) ([]document, []events.Event, error) {
	documents, err := a.readDocuments(ctx, path, false)
	if err != nil {
		return nil, nil, err
	}
	var batch []events.Event
	check, now := a.newChecker(), time.Now()
	for i, d := range documents {
		decoded, _ := check.event(d.line, subject, d.body, now)
		if check.full() {
			break
		}
		batch = append(batch, decoded.Event)
		documents[i].traceparent = decoded.Traceparent
	}
	return documents, batch, check.err()
}

func checkSizes(documents []document, batch []events.Event, limit int64) error {
	for i, event := range batch {
		body, err := json.Marshal(event)
		if err != nil {
			return fmt.Errorf("line %d: %w", documents[i].line, err)
		}
		if size := int64(len(body) + publishOverhead); size > limit {
			return fmt.Errorf("line %d: the event takes %d bytes, but the NATS server's max_payload is %d; "+
				"name a prefix in place of many keys",
				documents[i].line, size, limit)
		}
	}
	return nil
}
