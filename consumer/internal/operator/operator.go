// Package operator does the work of the commands: replay, undo, resume, dead letters,
// sweeps and reports. It works beside any number of running services, and runs no loop.
//
// Of the project it may import config, stream, handlers, store and events.
package operator

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// schemaPatience is how long a command that only publishes waits to learn the schema's version.
const schemaPatience = 2 * time.Second

// Operator changes a deployment on a person's behalf.
type Operator struct {
	cfg      config.Config
	log      zerolog.Logger
	db       *store.DB
	handlers *handlers.Handlers
	// js is nil until a command needs NATS.
	js jetstream.JetStream
}

// New prepares an operator. It makes no connection.
func New(cfg config.Config, log zerolog.Logger, db *store.DB, h *handlers.Handlers) *Operator {
	return &Operator{cfg: cfg, log: log, db: db, handlers: h}
}

// Close ends the connection to NATS, if one was made.
func (o *Operator) Close() {
	if o.js != nil {
		o.js.Conn().Close()
	}
}

func (o *Operator) jetStream() (jetstream.JetStream, error) {
	if o.js != nil {
		return o.js, nil
	}
	nc, err := stream.Connect(o.cfg.NATS)
	if err == nil {
		o.js, err = stream.JetStream(nc, o.cfg.NATS)
	}
	return o.js, err
}

// attach finds the streams. Unless readOnly, it creates what is missing and looks for a history gap.
func (o *Operator) attach(ctx context.Context, readOnly bool) (*stream.Binding, error) {
	js, err := o.jetStream()
	if err != nil {
		return nil, err
	}
	streams := stream.New(js, o.db, o.cfg, o.log)
	if readOnly {
		return streams, streams.Observe(ctx)
	}
	if err := o.db.CheckSchema(ctx); err != nil {
		return nil, err
	}
	return streams, streams.Attach(ctx)
}

// Publish stores events. Commands that publish outlive a restore of the database.
func (o *Operator) Publish(ctx context.Context, batch ...events.Event) error {
	// A database that does not answer must not stop a restore or a hold.
	asking, cancel := context.WithTimeout(ctx, schemaPatience)
	defer cancel()
	if err := o.db.CheckSchema(asking); store.SchemaNewer(err) {
		return err
	}
	js, err := o.jetStream()
	if err != nil {
		return err
	}
	if err := stream.New(js, o.db, o.cfg, o.log).Ensure(ctx); err != nil {
		return err
	}
	return events.NewPublisher(js, events.WithSubjectPrefix(o.cfg.NATS.SubjectPrefix)).PublishAll(ctx, batch)
}
