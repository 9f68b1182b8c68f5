package operator

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/store"
)

// listPage is how many rows of a list are in memory at once.
const listPage = 1000

// Page is a part of a list.
type Page struct {
	// Selector is the one that was given, resolved.
	Selector store.Selector
	Rows     []store.Listed
	// Total counts the whole list.
	Total store.Tally
	// Previous is the Cursor.Before of the page before, and Next the Cursor.After of the one after. Zero is none.
	Previous, Next int64
}

// Resolve fills in what a selector may leave out, or returns a handlers.SelectorError, as Page and List do.
func (r Reports) Resolve(s store.Selector) (store.Selector, error) { return r.handlers.Resolve(s) }

// Total counts what a selector chooses.
func (r Reports) Total(ctx context.Context, s store.Selector) (store.Tally, error) {
	s, err := r.Resolve(s)
	if err != nil {
		return store.Tally{}, err
	}
	return r.db.Total(ctx, s)
}

// Page returns the rows at a cursor, oldest first, with the list's totals.
func (r Reports) Page(ctx context.Context, s store.Selector, at store.Cursor) (p Page, err error) {
	if p.Selector, err = r.Resolve(s); err != nil {
		return p, err
	}
	limit := min(max(at.Limit, 1), listPage)
	at.Limit = limit + 1 // one more shows whether the list goes on
	var group errgroup.Group
	group.Go(func() (err error) { p.Total, err = r.db.Total(ctx, p.Selector); return })
	group.Go(func() (err error) { p.Rows, err = r.handlers.List(ctx, p.Selector, at); return })
	if err := group.Wait(); err != nil {
		return p, err
	}
	goesOn := len(p.Rows) > limit
	switch {
	case at.Before != 0:
		p.Next = at.Before - 1
		if goesOn {
			p.Rows = p.Rows[1:]
			p.Previous = p.Rows[0].ID
		}
	case goesOn:
		p.Rows = p.Rows[:limit]
		p.Next = p.Rows[limit-1].ID
	}
	if at.Before == 0 && at.After != 0 {
		p.Previous = at.After + 1
	}
	return p, nil
}

// List yields all that a selector chooses, a page at a time. It holds no transaction between
// pages, so a cleanup that opens or ends meanwhile may be missing; none comes twice.
func (r Reports) List(ctx context.Context, s store.Selector) iter.Seq2[[]store.Listed, error] {
	return func(yield func([]store.Listed, error) bool) {
		s, err := r.Resolve(s)
		if err != nil {
			yield(nil, err)
			return
		}
		for at := (store.Cursor{Limit: listPage}); ; {
			rows, err := r.handlers.List(ctx, s, at)
			if !yield(rows, err) || err != nil || len(rows) < listPage {
				return
			}
			at.After = rows[len(rows)-1].ID
		}
	}
}
