package handlers

import (
	"slices"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
)

// transcodeCompleted registers the outputs as the file's derivatives.
func (h *Handlers) transcodeCompleted(tenant string, f store.Fact, e events.TranscodeCompleted) effect {
	f.FileID, f.AttemptID, f.MinGrace = e.FileID, e.AttemptID, h.settings.MinGrace
	f.Artifacts = artifacts(store.Derivative, e.Outputs)
	return on(tenant, store.File, e.FileID, f)
}

// transcodeFailed schedules the removal of one attempt's outputs.
func (h *Handlers) transcodeFailed(tenant string, f store.Fact, e events.TranscodeFailed) effect {
	f.FileID, f.AttemptID, f.StartedAt = e.FileID, e.AttemptID, e.StartedAt
	f.Safety, f.MinGrace = h.settings.TranscodeSafety, h.settings.MinGrace
	f.Artifacts = slices.Concat(key(store.Source, e.Bucket, e.SourceKey), artifacts(store.Output, e.Outputs))
	return on(tenant, store.Transcode, ledger.AttemptName(e.FileID, e.AttemptID), f)
}
