package operator

import (
	"context"
	"iter"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// Reports answers questions, for the commands and the console. It changes nothing.
type Reports struct {
	cfg       config.Config
	db        *store.DB
	handlers  *handlers.Handlers
	jetStream func() (jetstream.JetStream, error)
}

// NewReports calls jetStream whenever a question needs NATS.
func NewReports(
	cfg config.Config, db *store.DB, h *handlers.Handlers, jetStream func() (jetstream.JetStream, error),
) Reports {
	return Reports{cfg: cfg, db: db, handlers: h, jetStream: jetStream}
}

// Reports connects to NATS when a question needs it.
func (o *Operator) Reports() Reports { return NewReports(o.cfg, o.db, o.handlers, o.jetStream) }

// Explain tells the story of a file, a key, a project or a tenant, and says if NATS does not answer.
func (r Reports) Explain(ctx context.Context, q handlers.Question) (handlers.Explanation, error) {
	x, err := r.handlers.Explain(ctx, q)
	if err != nil {
		return x, err
	}
	if _, err := r.lags(ctx); err != nil {
		x.NoteOutage(err)
	}
	return x, nil
}

// Search returns the questions that a tenant id, a file id or a key may mean.
func (r Reports) Search(ctx context.Context, text string) ([]handlers.Question, error) {
	return r.handlers.Search(ctx, text)
}

// Find returns one page of the things that a text may mean, holds included, and their total.
func (r Reports) Find(ctx context.Context, text string, offset, limit int) (handlers.Matches, error) {
	return r.handlers.Find(ctx, text, offset, limit)
}

// Activity counts what was purged in the last days, and what falls due in as many to come. Both include today.
func (r Reports) Activity(ctx context.Context, days int) (handlers.Activity, error) {
	return r.handlers.Activity(ctx, days)
}

// Letters lists unresolved dead letters without their messages.
func (r Reports) Letters(ctx context.Context, f store.LetterFilter) ([]store.Letter, error) {
	return listOf(r.db.Letters(ctx, f))
}

// auditPage is how many rows of the audit log are in memory at once.
const auditPage = 2000

// Audit yields the matching rows a page at a time, oldest first; with last above zero, only the last so many.
func (r Reports) Audit(ctx context.Context, f store.AuditFilter, last int) iter.Seq2[[]store.AuditRow, error] {
	return func(yield func([]store.AuditRow, error) bool) {
		if last > 0 {
			rows, err := r.db.AuditLatest(ctx, f, last)
			slices.Reverse(rows)
			yield(rows, err)
			return
		}
		for after := (store.AuditRow{}); ; {
			rows, err := r.db.AuditAfter(ctx, f, after, auditPage)
			if !yield(rows, err) || len(rows) < auditPage {
				return
			}
			after = rows[len(rows)-1]
		}
	}
}
