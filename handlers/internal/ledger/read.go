package ledger

import (
	"context"

	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// pageSize is how many items are read at once, and how many places go in one request to a CDN.
const pageSize = 1000

// EachState reads a scope's items with their states, a page at a time and without locks.
func EachState(ctx context.Context, r store.Reader, scope store.Scope, visit func([]*store.Item, []state.State) error) error {
	for after := (store.Ref{}); ; {
		refs, err := r.Members(ctx, scope, after, pageSize)
		if err != nil || len(refs) == 0 {
			return err
		}
		items, err := r.Items(ctx, refs)
		if err != nil {
			return err
		}
		states, err := StatesOf(ctx, r, items)
		if err != nil {
			return err
		}
		if err := visit(items, states); err != nil {
			return err
		}
		after = refs[len(refs)-1]
	}
}

// StatesOf computes the states of items that were read without locks.
func StatesOf(ctx context.Context, r store.Reader, items []*store.Item) ([]state.State, error) {
	scopes, err := loadScopes(ctx, r, items)
	states := make([]state.State, len(items))
	for i, item := range items {
		states[i] = state.Of(item.Ref, item.Record, scopes)
	}
	return states, err
}
