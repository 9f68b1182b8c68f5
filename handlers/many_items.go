package handlers

import (
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// wideEffect covers the events about many items at once. Each is one fact on its own item.
func (h *Handlers) wideEffect(event events.Event, tenant string, f store.Fact) (effect, bool) {
	switch e := event.(type) {
	case events.ProjectDeleted:
		f.ProjectID = e.ProjectID
		return on(tenant, store.Project, e.ProjectID, h.scopeDeletion(f, e.Grace, e.Erase)), true
	case events.ProjectRestored:
		f.ProjectID, f.Shares = e.ProjectID, e.Shares
		return on(tenant, store.Project, e.ProjectID, f), true
	case events.TenantDeleted:
		return h.tenantDeleted(tenant, f, e), true
	case events.TenantRestored:
		f.Shares = e.Shares
		return on(tenant, store.Tenant, "", f), true
	case events.DeletionsUndone:
		f.StartedAt, f.ExpiresAt, f.Shares = e.Since, e.Until, true
		// Its window is in stored times, so its own time must be too.
		f.Stated = time.Time{}
		return on(tenant, store.Tenant, "", f), true
	case events.HoldPlaced:
		f.ProjectID, f.FileID, f.Reason = e.ProjectID, e.FileID, e.Reason
		return on(tenant, store.HoldKind, e.HoldID, f), true
	case events.HoldReleased:
		f.ProjectID, f.FileID, f.Reason = e.ProjectID, e.FileID, e.Reason
		return on(tenant, store.HoldKind, e.HoldID, f), true
	case events.SnapshotTaken:
		f.TakenAt, f.ExpiresAt = e.TakenAt, e.ExpiresAt
		return on(tenant, store.SnapshotKind, e.SnapshotID, f), true
	case events.SnapshotExpired:
		f.ExpiresAt = e.ExpiresAt
		return on(tenant, store.SnapshotKind, e.SnapshotID, f), true
	case events.SnapshotRestored:
		f.TakenAt = e.TakenAt
		return on(tenant, store.SnapshotKind, e.SnapshotID, f), true
	}
	return effect{}, false
}
