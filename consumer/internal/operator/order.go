package operator

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// OrderOptions describe one restore, purge or abandon.
type OrderOptions struct {
	handlers.Order
	Selector store.Selector
	DryRun   bool
	// Timeout is how long to wait while no item gets nearer to its outcome.
	Timeout time.Duration
}

// Counts is how many items had each outcome.
type Counts map[handlers.StepOutcome]int

// orderRun holds one batch at a time, and the projects and tenants that are selected.
type orderRun struct {
	*Operator
	opts   OrderOptions
	order  handlers.Order
	report func([]handlers.OrderStep) error
	counts Counts

	granted, intakeStalled, purgesStalled bool
}

// Order publishes events for what is selected, a batch at a time, and reports each batch's outcomes. A service
// must apply them. A bad selector is a handlers.SelectorError. The counts hold after an error too.
func (o *Operator) Order(
	ctx context.Context, opts OrderOptions, report func([]handlers.OrderStep) error,
) (Counts, error) {
	var err error
	if opts.Selector, err = o.handlers.Resolve(opts.Selector); err != nil {
		return nil, err
	}
	r := &orderRun{Operator: o, opts: opts, order: opts.Order, report: report, counts: Counts{}}
	r.order.ID, r.order.ScopeDeletions = rand.Text(), map[string]bool{}
	if opts.Verb == handlers.VerbRestore {
		return r.counts, r.restore(ctx)
	}
	// A project or tenant ends after its files, so it comes last.
	scopes, err := r.actOnItems(ctx)
	for batch := range slices.Chunk(scopes, listPage) {
		if err == nil {
			err = r.act(ctx, batch)
		}
	}
	return r.counts, err
}

// restore takes projects and tenants first, as a file cannot come back while they are deleted.
func (r *orderRun) restore(ctx context.Context) error {
	scopes, err := r.scopesToRestore(ctx)
	if err != nil {
		return err
	}
	var restored []store.Ref
	for batch := range slices.Chunk(scopes, listPage) {
		steps, err := r.carryOut(ctx, batch)
		if err == nil {
			err = r.tell(steps)
		}
		if err != nil {
			return err
		}
		for _, step := range steps {
			restored = append(restored, step.Ref)
			for _, hash := range step.Deletions {
				r.order.ScopeDeletions[hash] = true
			}
		}
	}
	undecided := handlers.StepPending
	if r.opts.DryRun {
		undecided = handlers.StepSelected
	}
	for _, scope := range outermost(restored) {
		if err := r.handlers.JudgeMembers(ctx, r.order, scope, undecided, r.tell); err != nil {
			return err
		}
	}
	_, err = r.actOnItems(ctx)
	return err
}

// scopesToRestore includes a project or tenant that is all the selector names, even once its cleanup has finished.
func (r *orderRun) scopesToRestore(ctx context.Context) ([]handlers.Target, error) {
	s := r.opts.Selector
	if s.FileID != "" || s.Key != "" {
		return nil, nil
	}
	var scopes []handlers.Target
	if s == (store.Selector{Tenant: s.Tenant, ProjectID: s.ProjectID}) {
		named := store.Ref{Tenant: s.Tenant, Kind: store.Project, Name: s.ProjectID}
		if s.ProjectID == "" {
			named.Kind = store.Tenant
		}
		scopes = append(scopes, handlers.Target{Ref: named})
	}
	err := r.eachPage(ctx, s, func(targets []handlers.Target) error {
		scopes = append(scopes, slices.DeleteFunc(targets, func(t handlers.Target) bool { return !isScope(t) })...)
		return nil
	})
	return merged(scopes), err
}

// actOnItems acts on all that is selected but projects and tenants, which it returns.
func (r *orderRun) actOnItems(ctx context.Context) (scopes []handlers.Target, err error) {
	s := r.opts.Selector
	selectors := []store.Selector{s}
	if !r.order.WrittenBefore.IsZero() && s.Reason == "" && s.HoldID == "" {
		kept := s
		kept.Reason = store.OutcomeRewritten
		selectors = []store.Selector{kept, s}
	}
	listed := false
	for _, selector := range selectors {
		err := r.eachPage(ctx, selector, func(targets []handlers.Target) error {
			listed = true
			for _, t := range targets {
				// One key must never stand for the tenant whose namespace it is.
				if isScope(t) && s.Key == "" {
					scopes = append(scopes, t)
				}
			}
			return r.act(ctx, slices.DeleteFunc(targets, isScope))
		})
		if err != nil {
			return nil, err
		}
	}
	if ref, ok := r.namedItem(); ok && !listed {
		// It has no open cleanup, but its record can say that it is too late.
		err = r.act(ctx, []handlers.Target{{Ref: ref}})
	}
	return merged(scopes), err
}

// namedItem returns the file or object that is all the selector names.
func (r *orderRun) namedItem() (store.Ref, bool) {
	s := r.opts.Selector
	if s.FileID != "" {
		ref := store.Ref{Tenant: s.Tenant, Kind: store.File, Name: s.FileID}
		return ref, s == store.Selector{Tenant: s.Tenant, FileID: s.FileID}
	}
	bucket, _ := r.cfg.Layout().Find(s.Bucket)
	owner, _ := bucket.Owner(s.Key)
	ref := store.Ref{Tenant: cmp.Or(s.Tenant, owner), Kind: store.Object, Name: s.Bucket + "/" + s.Key}
	return ref, s.Key != "" && s == store.Selector{Tenant: s.Tenant, Bucket: s.Bucket, Key: s.Key}
}

// eachPage goes by the ids of rows, so what the order changes does not move the rest of the list.
func (r *orderRun) eachPage(ctx context.Context, s store.Selector, visit func([]handlers.Target) error) error {
	for at := (store.Cursor{Limit: listPage}); ; {
		rows, err := r.db.List(ctx, s, at)
		if err != nil || len(rows) == 0 {
			return err
		}
		targets := make([]handlers.Target, len(rows))
		for i, row := range rows {
			targets[i] = handlers.Target{Ref: row.Ref, Parts: []string{row.Part}}
		}
		if err := visit(merged(targets)); err != nil || len(rows) < listPage {
			return err
		}
		at.After = rows[len(rows)-1].ID
	}
}

func (r *orderRun) act(ctx context.Context, targets []handlers.Target) error {
	steps, err := r.carryOut(ctx, targets)
	if err != nil {
		return err
	}
	return r.tell(steps)
}

func (r *orderRun) tell(steps []handlers.OrderStep) error {
	for _, step := range steps {
		r.counts[step.Outcome]++
	}
	return r.report(steps)
}

func isScope(t handlers.Target) bool { return t.Kind.Wide() }

// merged has each item once, in the order of its first target, with all its parts.
func merged(targets []handlers.Target) []handlers.Target {
	var all []handlers.Target
	index := map[store.Ref]int{}
	for _, t := range targets {
		if i, seen := index[t.Ref]; seen {
			all[i].Parts = append(all[i].Parts, t.Parts...)
			continue
		}
		index[t.Ref] = len(all)
		all = append(all, t)
	}
	return all
}

// outermost drops the projects whose tenant is among the scopes.
func outermost(scopes []store.Ref) []store.Ref {
	whole := map[string]bool{}
	for _, s := range scopes {
		whole[s.Tenant] = whole[s.Tenant] || s.Kind == store.Tenant
	}
	return slices.DeleteFunc(scopes, func(s store.Ref) bool { return s.Kind == store.Project && whole[s.Tenant] })
}
