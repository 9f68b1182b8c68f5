package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/reaper/reaper/internal/tables"
)

// Why no trigger can be made in the database that holds the tables.
var (
	ErrNoEnqueue = errors.New(`the database that holds the tables has no reaper.enqueue of this version, ` +
		`so no trigger can tell Reaper anything; ` +
		`if it is the one at database.url, run "reaper migrate"; in any other, ` +
		`the tables serve as references alone, and sweeps find what they let go`)
	ErrMayNotEnqueue = errors.New("the triggers would run as this role, which may not call reaper.enqueue; " +
		"grant it USAGE on the schema reaper and EXECUTE on that function")
)

// WatchPlan compares the application's database with the buckets' tables.
func (o *Operator) WatchPlan(ctx context.Context) (tables.Plan, error) {
	plan, err := tables.Examine(ctx, o.app.Pool(), o.cfg.Watched())
	if err == nil && !plan.HasEnqueue {
		err = ErrNoEnqueue
	}
	return plan, err
}

// Watch makes the triggers and indexes that are missing, and drops those that are
// obsolete. It migrates database.url if that is what they lack. It returns the changes that it made.
func (o *Operator) Watch(ctx context.Context, patience time.Duration) ([]tables.Change, error) {
	plan, err := o.WatchPlan(ctx)
	if errors.Is(err, ErrNoEnqueue) {
		if _, err := o.db.Migrate(ctx); err != nil {
			return nil, err
		}
		plan, err = o.WatchPlan(ctx)
	}
	if err != nil {
		return nil, err
	}
	if !plan.MayEnqueue {
		return nil, ErrMayNotEnqueue
	}
	return o.applyChanges(ctx, plan, patience)
}

// Unwatch drops every trigger and index that Watch has made, and returns those changes.
func (o *Operator) Unwatch(ctx context.Context, patience time.Duration) ([]tables.Change, error) {
	plan, err := tables.Examine(ctx, o.app.Pool(), nil)
	if err != nil {
		return nil, err
	}
	return o.applyChanges(ctx, plan, patience)
}

func (o *Operator) applyChanges(ctx context.Context, plan tables.Plan, patience time.Duration) ([]tables.Change, error) {
	made := []tables.Change{}
	for _, change := range plan.Changes {
		if change.Done {
			continue
		}
		if err := change.Apply(ctx, o.app.Pool(), patience); err != nil {
			return made, err
		}
		change.Done = true
		made = append(made, change)
	}
	return made, nil
}
