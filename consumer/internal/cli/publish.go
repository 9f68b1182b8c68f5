package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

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
	return &cobra.Command{
		Use:   "publish SUBJECT [FILE]",
		Short: "Check events and publish them",
		Long: `Publish events from FILE or standard input: one JSON object, an array of them, or JSON Lines.
All are checked first, against the buckets too if any are configured. If one is wrong, none is published.

Subjects:
  ` + strings.Join(events.Subjects(), "\n  "),
		Example: `  echo '{"tenant_id":"t1","file_id":"f1","bucket":"media","key":"t1/a.jpg"}' | reaper publish file.deleted
  reaper publish upload.abandoned uploads.jsonl`,
		ValidArgsFunction: subjectThenFile,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return errors.New("give a subject such as file.deleted, and at most one file")
			}
			if !slices.Contains(events.Subjects(), args[0]) {
				return fmt.Errorf("unknown subject %q; give one of these, without nats.subject_prefix: %s",
					args[0], strings.Join(events.Subjects(), ", "))
			}
			return nil
		},
		RunE: a.configured(0, a.publish),
	}
}

func (a *app) publish(ctx context.Context, args []string) error {
	subject, path := args[0], "-"
	if len(args) == 2 {
		path = args[1]
	}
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
	text, err := a.readInput(ctx, path)
	if err != nil {
		return nil, nil, err
	}
	documents, err := splitDocuments(text)
	if err != nil {
		return nil, nil, err
	}
	if len(documents) == 0 {
		return nil, nil, errors.New("the input holds no event")
	}
	var (
		batch    []events.Event
		problems []error
		unknown  []string
		layout   = a.cfg.Layout()
	)
	for i, d := range documents {
		decoded, err := events.Decode(subject, nil, d.body)
		if err == nil && len(layout) > 0 {
			_, err = layout.Resolve(decoded.Event)
		}
		if err != nil {
			if len(problems) == maxProblems {
				problems = append(problems, fmt.Errorf("line %d is wrong too, and later lines were not checked", d.line))
				break
			}
			problems = append(problems, fmt.Errorf("line %d: %w", d.line, err))
		}
		for _, field := range decoded.Unknown {
			if len(unknown) < maxProblems && !slices.Contains(unknown, field) {
				unknown = append(unknown, field)
				a.log.Warn().Str("field", field).Int("first_line", d.line).Msg("unknown field is left out; check its spelling")
			}
		}
		batch, documents[i].traceparent = append(batch, decoded.Event), decoded.Traceparent
	}
	return documents, batch, errors.Join(problems...)
}

func checkSizes(documents []document, batch []events.Event, limit int64) error {
	for i, event := range batch {
		body, err := json.Marshal(event)
		if err != nil {
			return fmt.Errorf("line %d: %w", documents[i].line, err)
		}
		if size := int64(len(body) + publishOverhead); size > limit {
			return fmt.Errorf("line %d: the event takes %d bytes, but the NATS server's max_payload is %d; name a prefix in place of many keys",
				documents[i].line, size, limit)
		}
	}
	return nil
}
