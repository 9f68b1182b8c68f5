package ledger

import (
	"context"

	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// pageSize is how many items are read at once, and how many places go in one request to a CDN.
const pageSize = 1000

// Visitor takes a page of items and their states.
type Visitor func([]*store.Item, []state.State) error

// EachState reads a scope's items with their states, a page at a time and without locks.
func EachState(ctx context.Context, r store.Reader, scope store.Scope, visit Visitor) error {
	for after := (store.Ref{}); ; {
		refs, last, err := NextMembers(ctx, r, scope, after)
		if err != nil || len(refs) == 0 {
			return err
		}
		if err := visitStates(ctx, r, refs, visit); err != nil || last {
			return err
		}
		after = refs[len(refs)-1]
	}
}

// EachRemaining is EachState for the first items of a scope whose purge left something behind.
func EachRemaining(ctx context.Context, r store.Reader, scope store.Scope, visit Visitor) error {
	refs, err := r.RemainingRefs(ctx, scope, pageSize)
	if err != nil {
		return err
	}
	return EachOf(ctx, r, refs, visit)
}

// EachOf is EachState for given items, of which it reads as many at once as fit in memory.
func EachOf(ctx context.Context, r store.Reader, refs []store.Ref, visit Visitor) error {
	parts, err := Split(ctx, r, refs, Itself)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if err := visitStates(ctx, r, part, visit); err != nil {
			return err
		}
	}
	return nil
}

func visitStates(ctx context.Context, r store.Reader, refs []store.Ref, visit Visitor) error {
	items, err := r.Items(ctx, refs)
	if err != nil {
		return err
	}
	states, err := StatesOf(ctx, r, items)
	if err != nil {
		return err
	}
	return visit(items, states)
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
