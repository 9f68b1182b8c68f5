package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// maxListed bounds the examples in a result that is held in memory.
const maxListed = 1000

// Holds lists the standing holds of a tenant, or with "" of all.
func (o *Operator) Holds(ctx context.Context, tenant string) ([]store.Hold, error) {
	return o.db.Holds(ctx, tenant)
}

// Snapshots lists the catalog as it applies to a tenant, or with "" all of it.
func (o *Operator) Snapshots(ctx context.Context, tenant string) ([]store.Snapshot, error) {
	return o.db.Snapshots(ctx, tenant)
}

// Verification says whether restoring a snapshot would find its objects.
type Verification struct {
	store.Snapshot
	// Retained is false once the snapshot has expired and no longer protects anything.
	Retained bool `json:"retained"`
	Checked  int  `json:"checked"`
	// Problems has the first of ProblemCount.
	ProblemCount int                `json:"problem_count"`
	Problems     []handlers.Problem `json:"problems"`
}

// VerifySnapshot checks one snapshot. The tenant may be "" if the id is unique;
// for a snapshot of every tenant, it narrows the check.
func (o *Operator) VerifySnapshot(ctx context.Context, tenant, id string) (Verification, error) {
	catalog, err := o.db.Snapshots(ctx, tenant)
	if err != nil {
		return Verification{}, err
	}
	catalog = slices.DeleteFunc(catalog, func(s store.Snapshot) bool { return s.ID != id || s.TakenAt.IsZero() })
	if own := slices.IndexFunc(catalog, func(s store.Snapshot) bool { return s.Tenant == tenant }); own >= 0 {
		catalog = catalog[own : own+1]
	}
	if len(catalog) == 0 {
		return Verification{}, fmt.Errorf("no snapshot.taken event has named %q; see `reaper snapshot list`", id)
	} else if len(catalog) > 1 {
		return Verification{}, fmt.Errorf("%d tenants have a snapshot %q; choose one with --tenant", len(catalog), id)
	}
	v := Verification{Snapshot: catalog[0], Retained: catalog[0].Retained(time.Now()), Problems: []handlers.Problem{}}
	scope := store.Scope{Tenant: v.Tenant}
	if v.Tenant == events.AllTenants && tenant != "" {
		scope.Tenant = tenant
	}
	v.Checked, err = o.handlers.VerifySnapshot(ctx, v.Snapshot, scope, func(p handlers.Problem) {
		v.ProblemCount++
		if len(v.Problems) < maxListed {
			v.Problems = append(v.Problems, p)
		}
	})
	return v, err
}
