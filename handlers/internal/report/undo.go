package report

import (
	"context"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// TooLate is a deletion that an undo cannot take back, because its purge has started.
type TooLate struct {
	Tenant string     `json:"tenant_id"`
	Kind   store.Kind `json:"kind"`
	// Name is the id, or the bucket and key of an object.
	Name      string    `json:"name"`
	ClaimedAt time.Time `json:"purge_started_at"`
}

// Undoable goes through a scope for what was deleted by an event stored in the
// undo's window. It returns how many items the undo takes back, or took back if
// it is applied already, and calls tooLate for each of the others.
func (r *Reporter) Undoable(ctx context.Context, undo events.DeletionsUndone, tooLate func(TooLate)) (int, error) {
	within := func(d store.Fact) bool { return state.Undoes(undo.Since, undo.Until, d) }
	saved := 0
	scope := store.Scope{Tenant: undo.TenantID}
	err := ledger.EachState(ctx, r.DB, scope, func(items []*store.Item, states []state.State) error {
		for i, item := range items {
			for _, life := range states[i].Lives {
				switch {
				case !slices.ContainsFunc(life.Deletions, func(d state.Deletion) bool {
					return within(d.Fact) && (d.End == nil || undo.ID != "" && d.End.EventID == undo.ID)
				}):
				case life.ClaimedAt.IsZero():
					saved++
				default:
					tooLate(TooLate{item.Tenant, item.Kind, item.Name, life.ClaimedAt})
				}
			}
		}
		return nil
	})
	return saved, err
}
