package report

import (
	"context"
	"strings"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// Problem is an object that should be in storage and is not, or not as it was.
type Problem struct {
	Tenant string `json:"tenant_id"`
	FileID string `json:"file_id,omitempty"`
	store.Place
	// Problem is "missing", "rewritten", "outside_namespace" or "unknown_bucket".
	Problem string `json:"problem"`
}

// expected is an artifact that should exist.
type expected struct {
	Problem
	plan store.Plan
	role store.Role
	err  error
}

// VerifySnapshot asks storage for every object that the snapshot can name, as
// far as Reaper knows, and returns how many it checked. A prefix must hold something.
func (r *Reporter) VerifySnapshot(
	ctx context.Context, s store.Snapshot, scope store.Scope, found func(Problem),
) (int, error) {
	return r.verify(ctx, scope, found, func(life state.Life, a store.Artifact) bool {
		deadline := life.Deadline
		if deadline.IsZero() {
			deadline = s.TakenAt.AddDate(1, 0, 0) // not deleted, so any time after the snapshot
		}
		return guard.Names(s, life.Plan.CreatedAt, deadline) && (a.Role == store.Primary || a.Role == store.Derivative)
	})
}

// verify checks the chosen artifacts of a scope's files and objects, page by page.
func (r *Reporter) verify(
	ctx context.Context, scope store.Scope, found func(Problem), chosen func(state.Life, store.Artifact) bool,
) (int, error) {
	checked := 0
	err := ledger.EachState(ctx, r.DB, scope, func(items []*store.Item, states []state.State) error {
		var page []*expected
		for i, item := range items {
			for _, life := range states[i].Lives {
				for _, a := range life.Plan.Artifacts {
					if (item.Kind == store.File || item.Kind == store.Object) && chosen(life, a) {
						problem := Problem{Tenant: item.Tenant, FileID: life.Plan.FileID, Place: a.Place}
						page = append(page, &expected{Problem: problem, plan: life.Plan, role: a.Role})
					}
				}
			}
		}
		evidence.Each(r.Concurrency, page, func(e *expected) { e.Problem.Problem, e.err = r.problemWith(ctx, e) })
		for _, e := range page {
			if e.err != nil {
				return e.err
			}
			checked++
			if e.Problem.Problem != "" {
				found(e.Problem)
			}
		}
		return nil
	})
	return checked, err
}

func (r *Reporter) problemWith(ctx context.Context, e *expected) (string, error) {
	b, ok := r.Buckets[e.Bucket]
	if !ok {
		return "unknown_bucket", nil
	}
	if !strings.HasPrefix(e.Key, b.Folder(e.Tenant)) {
		return "outside_namespace", nil
	}
	var there bool
	var err error
	if e.Prefix {
		page, _, listErr := b.Store.List(ctx, e.Key, "", 1)
		there, err = len(page) > 0, listErr
	} else {
		o, found, headErr := b.Store.Head(ctx, e.Key)
		// Only a write that is certain is reported.
		written := guard.Span{To: o.Modified}
		if found && e.role == store.Primary && !e.plan.Cutoff.IsZero() && written.MayBeAfter(e.plan.Cutoff) {
			return guard.Rewritten, nil
		}
		there, err = found, headErr
	}
	if there || err != nil {
		return "", err
	}
	return "missing", nil
}
