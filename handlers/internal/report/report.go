// Package report answers questions: explain, search, verify and the counts behind
// the console. It changes nothing, and asks the purge's own decision what would
// happen. It imports evidence, guard, ledger, state and store.
package report

import (
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/evidence"
)

// Reporter is safe for use by many goroutines.
type Reporter struct {
	*evidence.Collector
	Layout events.Layout
}
