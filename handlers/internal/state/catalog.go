package state

import (
	"cmp"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// Holds returns the placements of one hold id that no later release has ended.
// A release that names a file or project ends only the placements on it.
func Holds(ref store.Ref, record store.Record) []store.Hold {
	type target struct{ fileID, projectID string }
	facts := inOrder(record.Facts)
	released := map[target]time.Time{}
	for _, f := range facts {
		switch {
		case f.Subject != events.SubjectHoldReleased:
		case f.FileID != "":
			released[target{fileID: f.FileID}] = f.Time()
		default:
			released[target{projectID: f.ProjectID}] = f.Time()
		}
	}
	var holds []store.Hold
	for _, f := range facts {
		end := latest(released[target{}], released[target{fileID: f.FileID}], released[target{projectID: f.ProjectID}])
		if f.Subject == events.SubjectHoldPlaced && !end.After(f.Time()) {
			holds = append(holds, store.Hold{Tenant: ref.Tenant, ID: ref.Name, ProjectID: f.ProjectID, FileID: f.FileID,
				Reason: f.Reason, PlacedAt: micros(f.Time())})
		}
	}
	return holds
}

// Snapshot returns one snapshot's entry in the catalog. The latest event that
// speaks of its expiry decides it, and on a tie the longer life.
func Snapshot(ref store.Ref, record store.Record) store.CatalogEntry {
	entry := store.CatalogEntry{Snapshot: store.Snapshot{Tenant: ref.Tenant, ID: ref.Name}}
	facts := inOrder(record.Facts)
	var decided time.Time
	for _, f := range facts {
		expires := f.ExpiresAt
		switch f.Subject {
		case events.SubjectSnapshotTaken:
			taken := micros(cmp.Or(f.TakenAt, f.Time()))
			entry.TakenAt, entry.LastTakenAt = earliest(entry.TakenAt, taken), latest(entry.LastTakenAt, taken)
		case events.SubjectSnapshotExpired:
			expires = cmp.Or(expires, f.Time())
		default:
			continue
		}
		longer := expires.IsZero() || !entry.ExpiresAt.IsZero() && expires.After(entry.ExpiresAt)
		if f.Time().After(decided) || longer {
			decided, entry.ExpiresAt = f.Time(), roundUp(expires)
		}
	}
	for _, f := range facts {
		if f.Subject == events.SubjectSnapshotRestored {
			// The restored database has its shares again.
			restore := *f
			restore.Shares = true
			restore.TakenAt = earliest(f.TakenAt, entry.TakenAt)
			entry.Restores = append(entry.Restores, restore)
		}
	}
	return entry
}
