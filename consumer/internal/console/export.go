package console

import (
	"context"
	"net/http"
	"time"

	"github.com/reaper/reaper/consumer/internal/export"
)

// exportLimit ends a download whose reader is too slow.
const exportLimit = 15 * time.Minute

// export streams a whole list as CSV. It holds a slot of its own, so a slow reader stops no page,
// and uses one connection to the database at a time.
func (c *console) export(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), exportLimit)
	defer cancel()
	if err := checkQuery(r); err != nil {
		c.failure(ctx, err).ServeHTTP(w, r)
		return
	}
	selector, err := selectorOf(r)
	if err != nil {
		c.failure(ctx, err).ServeHTTP(w, r)
		return
	}
	if !c.exporting.TryAcquire(1) {
		exportBusy.ServeHTTP(w, r)
		return
	}
	defer c.exporting.Release(1)
	deadline, _ := ctx.Deadline()
	_ = http.NewResponseController(w).SetWriteDeadline(deadline) // A writer without deadlines has no reader to wait for.

	started := false
	for rows, err := range c.reports.List(ctx, selector) {
		if err != nil {
			problem := c.failure(ctx, err)
			if started {
				panic(http.ErrAbortHandler) // A broken connection keeps a part from passing for the whole.
			}
			problem.ServeHTTP(w, r)
			return
		}
		if !started {
			w.Header().Set("Content-Type", "text/csv; charset=utf-8")
			w.Header().Set("Content-Disposition", `attachment; filename="cleanups.csv"`)
		}
		if r.Method == http.MethodHead || export.Cleanups.Write(w, rows, !started) != nil {
			return
		}
		started = true
	}
}
