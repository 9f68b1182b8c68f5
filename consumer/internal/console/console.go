// Package console serves the read-only web pages: an overview, lists, the report, search and explain.
//
// It is the service's own, not an API for other programs. It asks only consumer.Reports, and
// imports the types of the layers below.
package console

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

const (
	// timeLimit covers a request's wait for its turn too.
	timeLimit = 20 * time.Second
	// slots bounds the requests at work, as they share the pool of connections with the purge.
	slots = 3
	// The overview and a list of cleanups run two queries at once, so they take more than half.
	heavySlots = 2
)

type console struct {
	reports      consumer.Reports
	log          zerolog.Logger
	purgeEnabled bool
	busy         *semaphore.Weighted
	exporting    *semaphore.Weighted
}

// New returns the console for a listener that is bound to addr. It logs a warning if nobody can use it.
func New(reports consumer.Reports, cfg config.Config, addr net.Addr, log zerolog.Logger) http.Handler {
	c := &console{reports, log, cfg.Purge.Enabled, semaphore.NewWeighted(slots), semaphore.NewWeighted(1)}
	mux := http.NewServeMux()
	mux.Handle("/{$}", c.route(heavySlots, c.overview))
	mux.Handle("/dead-letters", c.route(1, c.deadLetters))
	mux.Handle("/cleanups", c.route(heavySlots, c.cleanups))
	mux.HandleFunc("/cleanups.csv", c.export)
	mux.Handle("/report", c.route(1, c.report))
	mux.Handle("/holds", c.route(1, c.holds))
	mux.Handle("/search", c.route(1, c.search))
	mux.Handle("/explain", c.route(1, c.explain))
	mux.Handle("/", notFound)

	gate := newGate(cfg.HTTP.Token, addr)
	if gate.closed() {
		log.Warn().Msg("the console is off, as http.listen is not a loopback address; set http.token to turn it on")
	}
	return gate.before(mux)
}

// route gives a page its turn and its time limit. The answer is buffered, so a slow reader holds no slot.
func (c *console) route(weight int64, answer func(*http.Request) (http.Handler, error)) http.Handler {
	return http.TimeoutHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := checkQuery(r); err != nil {
			c.failure(r.Context(), err).ServeHTTP(w, r)
			return
		}
		if c.busy.Acquire(r.Context(), weight) != nil {
			tooSlow.ServeHTTP(w, r)
			return
		}
		defer c.busy.Release(weight)
		response, err := answer(r)
		if err != nil {
			response = c.failure(r.Context(), err)
		}
		response.ServeHTTP(w, r)
	}), timeLimit, tooSlow.html())
}

func checkQuery(r *http.Request) error {
	// A parameter that was dropped would turn a question about a file into one about its tenant.
	if r.ParseForm() != nil {
		return badRequest("its query must be percent-encoded")
	}
	for name := range r.Form {
		// A search takes any text, and finds nothing for this.
		if value := r.Form.Get(name); name != "q" && store.Text(value) != value {
			return badRequest("no id or key holds NUL or invalid UTF-8")
		}
	}
	return nil
}

// failure keeps the database's own words, which name hosts and users, for the log.
func (c *console) failure(ctx context.Context, err error) problem {
	if p, ok := errors.AsType[problem](err); ok {
		return p
	}
	_, badSelector := errors.AsType[handlers.SelectorError](err)
	switch {
	case badSelector, errors.Is(err, handlers.ErrQuestion):
		return badRequest(err.Error())
	case ctx.Err() != nil:
		return tooSlow
	}
	c.log.Warn().Err(err).Msg("the console could not read the database")
	if store.SchemaMissing(err) {
		return noSchema
	}
	return noDatabase
}
