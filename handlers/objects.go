package handlers

import (
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// objectSuperseded schedules a key that a pointer left, or never came to. The
// file that had it gets the fact too, and so lets go of it.
func (h *Handlers) objectSuperseded(tenant string, f store.Fact, e events.ObjectSuperseded) effect {
	f = h.deletion(f, e.Grace, false)
	f.CreatedAt, f.FileID = e.CreatedAt, e.FileID
	f.Artifacts = slices.Concat(key(store.Primary, e.Bucket, e.Key), artifacts(store.Derivative, e.Derivatives))
	return on(tenant, store.Object, e.Bucket+"/"+e.Key, f).andOn(store.File, e.FileID, f)
}
