package operator

import (
	"context"

	"github.com/reaper/reaper/store"
)

// BlockingLetters returns, for each subject, one unresolved dead letter that blocks every tenant.
func (r Reports) BlockingLetters(ctx context.Context) ([]store.Letter, error) {
	return r.handlers.BlockingLetters(ctx)
}

// LettersBack returns where the page of dead letters starts that ends with the id after.
func (r Reports) LettersBack(ctx context.Context, after int64, pageSize int) (int64, error) {
	return r.db.LettersBack(ctx, after, pageSize)
}

// HoldPage lists standing holds, and counts all that match.
func (r Reports) HoldPage(ctx context.Context, f store.HoldFilter) (store.HoldPage, error) {
	return r.db.HoldPage(ctx, f)
}
