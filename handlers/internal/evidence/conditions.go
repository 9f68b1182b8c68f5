package evidence

import (
	"context"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// Conditions is what the guards need from Postgres for a batch of cleanups.
type Conditions struct {
	common     guard.Case
	holds      map[string][]store.Hold
	snapshots  map[string][]store.Snapshot
	unfinished []store.Scope
	// anyones is for what a sweep found in a shared namespace.
	anyones struct {
		holds     []store.Hold
		snapshots []store.Snapshot
	}
}

// ReadConditions reads them for a batch, inside a transaction or outside.
func ReadConditions(ctx context.Context, r store.Reader, settings guard.Settings, now time.Time, cleanups []*store.Cleanup) (Conditions, error) {
	c := Conditions{holds: map[string][]store.Hold{}, snapshots: map[string][]store.Snapshot{},
		common: guard.Case{Now: now, Settings: settings}}
	var tenants, files []string
	var scopes []store.Scope
	for _, cleanup := range cleanups {
		tenants, files = append(tenants, cleanup.Tenant), append(files, cleanup.Plan.FileID)
		files = append(files, cleanup.Plan.FreedFrom...)
		if scope, ok := EndsScope(cleanup); ok {
			scopes = append(scopes, scope)
		}
	}
	tenants = slices.Compact(slices.Sorted(slices.Values(tenants)))
	unowned := slices.ContainsFunc(cleanups, func(c *store.Cleanup) bool { return c.Plan.Unowned })

	exist, err := r.Obstacles(ctx)
	if err == nil && exist.Holds {
		err = c.readHolds(ctx, r, tenants, files, unowned)
	}
	if err == nil && exist.Snapshots {
		err = c.readSnapshots(ctx, r, tenants, unowned)
	}
	if err == nil {
		c.unfinished, err = r.Unfinished(ctx, scopes)
	}
	if err == nil && exist.DeadLetters {
		c.common.Blockers, err = blockers(ctx, r, cleanups, tenants, files)
	}
	if err == nil && exist.Gaps {
		c.common.Gaps, err = r.Gaps(ctx)
	}
	if err == nil && exist.Pauses {
		c.common.Pauses, err = r.Pauses(ctx)
	}
	if err == nil && settings.MaxFilesPerHour != 0 {
		c.common.Spent, err = r.Spent(ctx)
	}
	return c, err
}

func (c *Conditions) readHolds(ctx context.Context, r store.Reader, tenants, files []string, unowned bool) error {
	holds, err := r.HoldsNear(ctx, tenants, files)
	for _, hold := range holds {
		c.holds[hold.Tenant] = append(c.holds[hold.Tenant], hold)
	}
	if err == nil && unowned {
		c.anyones.holds, err = r.AnyHold(ctx)
	}
	return err
}

func (c *Conditions) readSnapshots(ctx context.Context, r store.Reader, tenants []string, unowned bool) error {
	snapshots, err := r.SnapshotsFor(ctx, append(tenants, events.AllTenants), c.Now())
	for _, s := range snapshots {
		c.snapshots[s.Tenant] = append(c.snapshots[s.Tenant], s)
	}
	if err == nil && unowned {
		c.anyones.snapshots, err = r.Snapshots(ctx, "")
	}
	return err
}

// blockers returns the dead letters that may bear on the cleanups.
func blockers(ctx context.Context, r store.Reader, cleanups []*store.Cleanup, tenants, files []string) ([]store.Blocker, error) {
	found, err := r.Blockers(ctx, guard.KeepingSubjects, tenants, files)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(cleanups, func(c *store.Cleanup) bool { return c.Plan.Unowned }) {
		anyones, err := r.AnyBlocker(ctx, guard.KeepingSubjects)
		found = append(found, anyones...)
		if err != nil {
			return nil, err
		}
	}
	if some, err := r.HasNamedBlockers(ctx); !some {
		return found, err
	}
	var names []int64
	for _, c := range cleanups {
		names = append(names, c.Plan.Overlapping()...)
	}
	named, err := r.NamedBlockers(ctx, names)
	return append(found, named...), err
}

// Conditions reads them as they are now.
func (c *Collector) Conditions(ctx context.Context, subjects []*Subject) (Conditions, error) {
	now, err := c.DB.Now(ctx)
	if err != nil {
		return Conditions{}, err
	}
	cleanups := make([]*store.Cleanup, len(subjects))
	for i, s := range subjects {
		cleanups[i] = s.Cleanup
	}
	return ReadConditions(ctx, c.DB, c.Settings, now, cleanups)
}

// Now is the database's clock when they were read.
func (c Conditions) Now() time.Time { return c.common.Now }

// Case makes one cleanup's case.
func (c Conditions) Case(cleanup *store.Cleanup) guard.Case {
	one := c.common
	one.Cleanup, one.Holds, one.Snapshots = cleanup, c.holds[cleanup.Tenant], c.snapshots[cleanup.Tenant]
	one.SharedSnapshots = c.snapshots[events.AllTenants]
	if cleanup.Plan.Unowned {
		one.Holds, one.Snapshots = c.anyones.holds, c.anyones.snapshots
	}
	if scope, ok := EndsScope(cleanup); ok {
		one.Unfinished = slices.Contains(c.unfinished, scope)
	}
	return one
}

// EndsScope reports whether a cleanup is the final one of a project or tenant.
func EndsScope(c *store.Cleanup) (store.Scope, bool) {
	return store.Scope{Tenant: c.Tenant, ProjectID: c.Plan.ProjectID}, c.Plan.Kind.Wide() && c.Plan.Pass == store.Main
}
