package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/reaper/reaper/consumer/internal/stream"
)

// Ready returns nil while the service consumes and can write, and else the reason why not.
func (s *Service) Ready(ctx context.Context) error {
	run := s.running.Load()
	if run == nil {
		return errors.New("not consuming; the log says why")
	}
	if !run.js.Conn().IsConnected() {
		return errors.New("NATS is unreachable")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := s.db.Now(ctx); err != nil {
		return errors.New("the database is unreachable")
	}
	if err := s.db.CheckWritable(ctx); err != nil {
		return errors.New("the database refuses writes")
	}
	return run.refusals.first()
}

// refusals holds why writes fail, for each loop that writes. Anyone may read /readyz, so no reason quotes an error.
type refusals struct {
	mu      sync.Mutex
	reasons map[string]string
}

// note sets or, with "", clears a reason, and reports whether that was a change.
func (r *refusals) note(writer, reason string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reasons == nil {
		r.reasons = map[string]string{}
	}
	changed := r.reasons[writer] != reason
	r.reasons[writer] = reason
	return changed
}

// notePass records how the last pass of a loop ended.
func (r *refusals) notePass(loop string, err error) {
	reason := ""
	if err != nil {
		reason = "loop " + loop + " cannot write to NATS or the database; the log says why"
	}
	r.note(loop, reason)
}

func (r *refusals) first() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, writer := range slices.Sorted(maps.Keys(r.reasons)) {
		if reason := r.reasons[writer]; reason != "" {
			return errors.New(reason)
		}
	}
	return nil
}

// repeatWriting is repeat for a loop that uses only NATS and Postgres. The process is not ready while it fails.
func (s *session) repeatWriting(
	ctx context.Context, name string, wake signal, pass func(context.Context) (time.Duration, error),
) error {
	return s.repeat(ctx, name, wake, func(ctx context.Context) (time.Duration, error) {
		wait, err := pass(ctx)
		s.refusals.notePass(name, err)
		return wait, err
	})
}

// watchWrites notices a full stream or account before a loop runs into it.
func (s *session) watchWrites(ctx context.Context) {
	for sleep(ctx, stream.MarkInterval, nil); ctx.Err() == nil; sleep(ctx, stream.MarkInterval, nil) {
		s.checkWrites(ctx)
	}
}

// checkWrites keeps its last answer while NATS gives none, which the other loops report.
func (s *session) checkWrites(ctx context.Context) {
	reason, err := s.writes.Refusal(ctx)
	if err == nil && s.refusals.note("", reason) && reason != "" {
		s.log.Error().Str("cause", reason).Msg("NATS refuses writes; see `reaper doctor`")
	}
}

// Handler serves /healthz, /readyz and /metrics.
func (s *Service) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := s.Ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.Handle("GET /metrics", s.telemetry.Handler())
	return mux
}
