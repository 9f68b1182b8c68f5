package handlers

import (
	"context"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// fileCreated registers the file and its references, and ends its upload.
func fileCreated(tenant string, f store.Fact, e events.FileCreated) effect {
	f.FileID, f.ProjectID, f.UploadID, f.Size, f.CreatedAt = e.FileID, e.ProjectID, e.UploadID, e.SizeBytes, e.CreatedAt
	f.Artifacts = slices.Concat(key(store.Primary, e.Bucket, e.Key), key(store.Staging, e.Bucket, e.StagingKey),
		artifacts(store.Derivative, e.Derivatives))
	return on(tenant, store.File, e.FileID, f).andOn(store.Upload, e.UploadID, f)
}

// fileDeleted soft-deletes the file, and names what is purged at the deadline.
func (h *Handlers) fileDeleted(tenant string, f store.Fact, e events.FileDeleted) effect {
	f = h.deletion(f, e.Grace, e.Erase)
	f.FileID, f.ProjectID, f.Size, f.CreatedAt, f.PurgeAfter = e.FileID, e.ProjectID, e.SizeBytes, e.CreatedAt, e.PurgeAfter
	f.Artifacts = slices.Concat(key(store.Primary, e.Bucket, e.Key), key(store.Staging, e.Bucket, e.StagingKey),
		multipart(e.Bucket, e.Key, e.MultipartID), artifacts(store.Derivative, e.Derivatives))
	return on(tenant, store.File, e.FileID, f)
}

// fileRestored takes back the file's own deletions up to its time.
func fileRestored(tenant string, f store.Fact, e events.FileRestored) effect {
	f.FileID, f.Shares = e.FileID, e.Shares
	return on(tenant, store.File, e.FileID, f)
}

// shareCreated registers a share. Whether it is live follows from its file.
func shareCreated(tenant string, f store.Fact, e events.ShareCreated) effect {
	return effect{share: &store.Share{Event: f.Hash, Tenant: tenant, ShareID: e.ShareID, FileID: e.FileID,
		SharedAt: f.Time().Truncate(time.Microsecond)}}
}

// recordShares returns how many of the shares were news.
func recordShares(ctx context.Context, tx *store.Tx, effects []effect) (int, error) {
	var shares []store.Share
	entries := map[string]store.Entry{}
	for _, e := range effects {
		if s := e.share; s != nil {
			shares = append(shares, *s)
			entries[s.Event] = store.Entry{Action: events.SubjectShareCreated, Tenant: s.Tenant, EventID: e.eventID,
				Detail: store.Detail{ShareID: s.ShareID, Data: store.Data{TenantID: s.Tenant, FileID: s.FileID}}}
		}
	}
	news, err := tx.AddShares(ctx, shares)
	if err != nil {
		return 0, err
	}
	audit := make([]store.Entry, len(news))
	for i, event := range news {
		audit[i] = entries[event]
	}
	return len(news), tx.Audit(ctx, audit)
}

// deletion adds what a deletion says of its deadline, and today's settings.
func (h *Handlers) deletion(f store.Fact, grace *events.Duration, erase bool) store.Fact {
	f.Grace, f.Erase = (*time.Duration)(grace), erase
	f.DefaultGrace, f.MinGrace, f.Safety = h.settings.Grace, h.settings.MinGrace, h.settings.TranscodeSafety
	f.Rules = store.CurrentRules
	return f
}

// scopeDeletion is deletion for a project or tenant.
func (h *Handlers) scopeDeletion(f store.Fact, grace *events.Duration, erase bool) store.Fact {
	f.UploadSafety = h.settings.UploadSafety
	return h.deletion(f, grace, erase)
}
