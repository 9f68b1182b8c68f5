package consumer

import (
	"errors"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/consumer/internal/operator"
	"github.com/reaper/reaper/consumer/internal/stream"
)

// Operator does the work of the commands, beside any number of running services.
type Operator struct {
	*operator.Operator
	*core
}

// What the operator's methods take and return.
type (
	// ReplayOptions select stored events.
	ReplayOptions = operator.ReplayOptions
	// Replayed says what a replay changed, or would change.
	Replayed = operator.Replayed
	// Resumed says what a resume found.
	Resumed = operator.Resumed
	// UndoOptions select deletions by when JetStream stored them.
	UndoOptions = operator.UndoOptions
	// Undone counts the deletions that were taken back, and those that were too late.
	Undone = operator.Undone
	// Verification says whether restoring a snapshot would find its objects.
	Verification = operator.Verification
	// Reports answers questions, for the commands and the console. It changes nothing.
	Reports = operator.Reports
	// Status is what waits in the whole deployment, and why.
	Status = operator.Status
	// Page is a part of a list of cleanups, with the list's totals.
	Page = operator.Page
	// Report says how the deletions of a period stand now.
	Report = operator.Report
	// OrderOptions describe one restore, purge or abandon.
	OrderOptions = operator.OrderOptions
	// Counts is how many items of an order had each outcome.
	Counts = operator.Counts
	// Lag is how far one durable consumer is behind its stream.
	Lag = stream.Lag
)

// ErrUnapplied refuses to end a history gap while stored events are missing from the database.
var ErrUnapplied = operator.ErrUnapplied

// Open prepares an operator. It makes no connection.
func Open(cfg config.Config, log zerolog.Logger) (*Operator, error) {
	c, err := newCore(cfg, log)
	if err != nil {
		return nil, err
	}
	return &Operator{Operator: operator.New(cfg, log, c.db, c.handlers), core: c}, nil
}

// Close ends the operator's connections.
func (o *Operator) Close() {
	o.close()
	o.Operator.Close()
}

// Reports shares the service's connections.
func (s *Service) Reports() Reports {
	return operator.NewReports(s.cfg, s.db, s.handlers, func() (jetstream.JetStream, error) {
		if run := s.running.Load(); run != nil && run.js.Conn().IsConnected() {
			return run.js, nil
		}
		return nil, errors.New("this process is not connected to NATS")
	})
}
