package handlers

import (
	"context"

	"github.com/reaper/reaper/handlers/internal/report"
	"github.com/reaper/reaper/store"
)

// Remedy says how to resolve a dead letter, with commands between backticks.
func Remedy(d store.Letter) string { return report.Remedy(d) }

// BlocksEveryTenant reports that nothing is purged while this dead letter is unresolved.
func BlocksEveryTenant(d store.Letter) bool { return report.BlocksEveryTenant(d) }

// BlockingLetters returns, for each subject, one unresolved dead letter that blocks every tenant.
func (h *Handlers) BlockingLetters(ctx context.Context) ([]store.Letter, error) {
	return h.reporter.BlockingLetters(ctx)
}
