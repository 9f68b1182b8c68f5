package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/reaper/reaper/events"
)

// The ways by which an event reaches JetStream.
const (
	viaJetStream = "publishes to JetStream"
	viaOutbox    = "publishes through the outbox"
	viaSource    = "publishes for a source"
)

// sourcePrefix starts the subjects that sources read.
const sourcePrefix = "app."

// mapped are the events that have a source.
var mapped = []string{events.SubjectFileDeleted, events.SubjectFileRestored, events.SubjectFileCreated,
	events.SubjectHoldPlaced}

// envelope is the application's own message, which a source turns into the event.
type envelope struct {
	Payload json.RawMessage `json:"payload"`
}

// route depends on the event alone, so that its repeats are the same bytes.
func route(e events.Event) string {
	meta := e.Metadata()
	switch draw := crc32.ChecksumIEEE([]byte(meta.TenantID+meta.ID)) % 8; {
	case strings.HasPrefix(meta.ID, beforeUpgrade):
		return viaJetStream
	case draw == 0:
		return viaOutbox
	case draw <= 2 && slices.Contains(mapped, e.Subject()):
		return viaSource
	}
	return viaJetStream
}

// publish returns once JetStream has stored an event. It sets no Nats-Msg-Id, so that Reaper gets every repeat.
func (s *stack) publish(ctx context.Context, bucket string, e events.Event) error {
	subject := e.Subject()
	body, err := json.Marshal(inBucket(bucket, e))
	way := route(e)
	if err == nil && way == viaSource {
		subject = sourcePrefix + subject
		body, err = json.Marshal(envelope{body})
	}
	if err != nil {
		return err
	}
	if way == viaOutbox {
		err = s.publishThroughOutbox(ctx, bucket, e)
	} else {
		err = retry(ctx, patience, func(ctx context.Context) error {
			_, err := s.js.Publish(ctx, subject, body)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("publish %s: %w", e.Metadata().ID, err)
	}
	s.did.add(way)
	return nil
}

func (s *stack) publishThroughOutbox(ctx context.Context, bucket string, e events.Event) error {
	err := retry(ctx, patience, func(ctx context.Context) error { return enqueue(ctx, s.db, bucket, e) })
	if err != nil {
		return err
	}
	return retry(ctx, patience, func(ctx context.Context) error {
		var waits bool
		err := s.db.GetContext(ctx, &waits, `SELECT EXISTS (SELECT FROM reaper.outbox
			WHERE body::jsonb ->> 'tenant_id' = $1 AND body::jsonb ->> 'id' = $2)`,
			e.Metadata().TenantID, e.Metadata().ID)
		if waits {
			return errors.New("it is still in the outbox")
		}
		return err
	})
}

func enqueue(ctx context.Context, db sqlx.ExecerContext, bucket string, e events.Event) error {
	body, err := json.Marshal(inBucket(bucket, e))
	if err == nil {
		_, err = db.ExecContext(ctx, `SELECT reaper.enqueue($1, $2)`, e.Subject(), string(body))
	}
	return err
}

// inBucket gives an event that can name keys its bucket.
func inBucket(bucket string, event events.Event) events.Event {
	switch e := event.(type) {
	case events.FileCreated:
		e.Bucket = bucket
		return e
	case events.FileDeleted:
		e.Bucket = bucket
		return e
	case events.ObjectSuperseded:
		e.Bucket = bucket
		return e
	case events.ObjectRestored:
		e.Bucket = bucket
		return e
	case events.TranscodeCompleted:
		e.Bucket = bucket
		return e
	case events.TranscodeFailed:
		e.Bucket = bucket
		return e
	case events.UploadStarted:
		e.Bucket = bucket
		return e
	case events.UploadAbandoned:
		e.Bucket = bucket
		return e
	}
	return event
}
