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

// objectRestored takes back the key's deletions up to its time, for the file that had it too.
func objectRestored(tenant string, f store.Fact, e events.ObjectRestored) effect {
	f.Object, f.FileID = e.Bucket+"/"+e.Key, e.FileID
	return on(tenant, store.Object, f.Object, f).andOn(store.File, e.FileID, f)
}
