package handlers

import (
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// cleanupExpedited ends the grace period of the deletion that it names.
func (h *Handlers) cleanupExpedited(tenant string, f store.Fact, e events.CleanupExpedited) effect {
	f.Deletion, f.WrittenBefore, f.MinGrace = e.Deletion, e.WrittenBefore, h.settings.MinGrace
	return onItem(tenant, e.Item, f)
}

// cleanupAbandoned closes a cleanup without a delete.
func cleanupAbandoned(tenant string, f store.Fact, e events.CleanupAbandoned) effect {
	f.Part, f.Reason = e.Cleanup, e.Note
	return onItem(tenant, e.Item, f)
}

// onItem also notes the item's id on the fact, by which the audit log is searched.
func onItem(tenant string, item events.Item, f store.Fact) effect {
	kind := store.Kind(item.Kind)
	switch kind {
	case store.File:
		f.FileID = item.Name
	case store.Project:
		f.ProjectID = item.Name
	}
	return on(tenant, kind, item.Name, f)
}
