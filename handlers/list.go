package handlers

import (
	"context"
	"slices"
	"strings"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// SelectorError says why a selector cannot be used.
type SelectorError string

func (e SelectorError) Error() string { return string(e) }

// KeptReasons lists the reasons for which a deletion can end with bytes left in storage.
func KeptReasons() []string { return []string{store.OutcomeRewritten, store.OutcomeAbandoned} }

// ListReasons lists what a selector's reason can be.
func ListReasons() []string {
	return slices.Concat(WaitReasons(), []string{store.Queued, store.InHand}, KeptReasons())
}

// ImpliedTenant is the tenant of events that name none. It is empty if a namespace has {tenant}.
func (h *Handlers) ImpliedTenant() string {
	if len(h.layout) == 0 || slices.ContainsFunc(h.layout, func(b events.Bucket) bool { return !b.Shared() }) {
		return ""
	}
	return events.DefaultTenant
}

// Resolve fills in the tenant and the bucket where they may be left out, or returns a SelectorError.
// A bucket need not be configured: cleanups outlive it.
func (h *Handlers) Resolve(s store.Selector) (store.Selector, error) {
	needsTenant := s.ProjectID+s.FileID+s.HoldID != ""
	if s.Tenant == "" && needsTenant {
		s.Tenant = h.ImpliedTenant()
	}
	if s.Key != "" && s.Bucket == "" && len(h.layout) == 1 {
		s.Bucket = h.layout[0].Name
	}
	switch all := strings.Join([]string{s.Tenant, s.ProjectID, s.FileID, s.HoldID, s.Bucket, s.Key}, " "); {
	case store.Text(all) != all:
		return s, SelectorError("no id or key holds NUL or invalid UTF-8")
	case s.Tenant == events.AllTenants || strings.Contains(s.Tenant, "/"):
		return s, SelectorError(`a tenant's id is not "*" and contains no "/"`)
	case s.Tenant == "" && needsTenant:
		return s, SelectorError("give the tenant too: each has its own ids for projects, files and holds")
	case s.Key != "" && s.Bucket == "":
		return s, SelectorError("give the key's bucket too")
	case s.Reason != "" && !slices.Contains(ListReasons(), s.Reason):
		return s, SelectorError("the reason is not one of: " + strings.Join(ListReasons(), ", "))
	case s.HoldID != "" && s.Kept():
		return s, SelectorError("only an open cleanup waits for a hold; leave out the hold or the reason")
	}
	return s, nil
}

// List returns one page of what a resolved selector chooses.
func (h *Handlers) List(ctx context.Context, s store.Selector, at store.Cursor) ([]store.Listed, error) {
	var rows []store.Listed
	// A transaction turns JIT off, which would take longer than the query.
	err := h.db.InTx(ctx, store.Queue, func(tx *store.Tx) (err error) {
		rows, err = tx.List(ctx, s, at)
		return err
	})
	if err != nil {
		return nil, err
	}
	var refs []store.Ref
	byItem := map[store.Ref][]*store.Listed{}
	for i, row := range rows {
		if byItem[row.Ref] == nil {
			refs = append(refs, row.Ref)
		}
		rows[i].Deletions = []string{}
		byItem[row.Ref] = append(byItem[row.Ref], &rows[i])
	}
	return rows, ledger.EachOf(ctx, h.db.Reader, refs, func(items []*store.Item, states []state.State) error {
		for i, item := range items {
			for _, row := range byItem[item.Ref] {
				row.Deletions = append(row.Deletions, states[i].StandingDeletions(row.Part)...)
			}
		}
		return nil
	})
}
