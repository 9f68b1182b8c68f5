package handlers

import (
	"context"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/report"
	"github.com/reaper/reaper/store"
)

// SetPaused pauses or resumes a tenant, or events.AllTenants. It waits for the
// claims under way, so once a pause returns, no new purge starts.
func (h *Handlers) SetPaused(ctx context.Context, tenant string, paused bool) error {
	return h.db.InTx(ctx, store.Scopes, func(tx *store.Tx) error {
		changed, err := tx.SetPaused(ctx, tenant, paused)
		switch {
		case !changed:
			return err
		case paused:
			return tx.Audit(ctx, []store.Entry{operatorEntry(report.ActionPaused, tenant, "")})
		}
		if err := tx.Wake(ctx, guard.WakePause(tenant)); err != nil {
			return err
		}
		return tx.Audit(ctx, []store.Entry{operatorEntry(report.ActionResumed, tenant, "")})
	})
}

// CloseGaps lets purging go on after gaps that an operator has dealt with.
func (h *Handlers) CloseGaps(ctx context.Context, gaps []store.Gap, marks []store.Mark, forced bool) error {
	action := report.ActionGapResolved
	if forced {
		action = report.ActionGapForced
	}
	var audit []store.Entry
	for _, g := range gaps {
		audit = append(audit, operatorEntry(action, events.AllTenants, g.Cause))
	}
	return h.db.InTx(ctx, store.Scopes, func(tx *store.Tx) error {
		if err := tx.ResolveGaps(ctx, gaps, marks); err != nil {
			return err
		}
		if err := tx.Wake(ctx, guard.WakeGap); err != nil {
			return err
		}
		return tx.Audit(ctx, audit)
	})
}

// Approve lets the cleanups that wait as needs_approval go on, for a tenant and
// file or with "" for any. Every other guard is still asked.
func (h *Handlers) Approve(ctx context.Context, tenant, file string, dryRun bool) (approved []store.Approval, err error) {
	if dryRun {
		return h.db.Approvals(ctx, guard.WakeApproval, tenant, file)
	}
	err = h.db.InTx(ctx, store.Scopes, func(tx *store.Tx) error {
		if approved, err = tx.Approve(ctx, guard.WakeApproval, tenant, file); err != nil {
			return err
		}
		audit := make([]store.Entry, len(approved))
		for i, a := range approved {
			audit[i] = operatorEntry(report.ActionApproved, a.Tenant, a.Detail)
			audit[i].Detail.FileID = file
		}
		return tx.Audit(ctx, audit)
	})
	return approved, err
}

func operatorEntry(action, tenant, reason string) store.Entry {
	return store.Entry{Action: action, Tenant: tenant, Detail: store.Detail{Data: store.Data{TenantID: tenant, Reason: reason}}}
}
