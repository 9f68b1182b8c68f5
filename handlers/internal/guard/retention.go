package guard

import (
	"fmt"
	"time"

	"github.com/reaper/reaper/store"
)

// WakeSettings starts the wakes that every process fires when it starts, since its settings may be new.
const WakeSettings = "settings/"

// WakeCatalog starts the wakes of cleanups that wait for a newer snapshot; the tenant follows.
const WakeCatalog = WakeSettings + "catalog/"

// Wake is woken when a hold or a snapshot changes.
func Wake(ref store.Ref) string { return string(ref.Kind) + "/" + ref.Tenant + "/" + ref.Name }

// hold stops whatever a hold may cover. A project's covers all that has no
// known project, and any hold stops a whole namespace from being cleaned.
func hold(c Case) *Wait {
	plan := c.Cleanup.Plan
	for _, h := range c.Holds {
		covers := h.ProjectID == "" || plan.ProjectID == "" || plan.ProjectID == h.ProjectID
		if h.FileID != "" {
			covers = plan.IsOfFile(h.FileID) || plan.Kind == store.Tenant || plan.Unowned
		}
		if covers {
			return &Wait{Reason: Hold, Detail: fmt.Sprintf("hold %q stands", h.ID),
				Wake: Wake(store.Ref{Tenant: h.Tenant, Kind: store.HoldKind, Name: h.ID})}
		}
	}
	return nil
}

// backedUp reports whether a backup can name the cleanup's objects. A leftover
// that was in use is judged only once that is asked again, since its deadline then moves.
func backedUp(c Case) bool {
	kind := c.Cleanup.Plan.Kind
	if kind == store.Upload || kind == store.Transcode || kind == store.Project {
		return false
	}
	return c.Evidence != nil || !c.Cleanup.Progress.InUse
}

// Names reports whether a snapshot can name an object that was created and due at these times.
// Later snapshots do not count, or nightly backups would block for ever.
func Names(s store.Snapshot, created, deadline time.Time) bool {
	return s.TakenAt.Before(deadline) && !s.LastTakenAt.Before(created.Truncate(time.Microsecond))
}

// snapshots yields those that apply to the cleanup.
func (c Case) snapshots(yield func(*store.Snapshot) bool) {
	for _, catalog := range [][]store.Snapshot{c.Snapshots, c.SharedSnapshots} {
		for i := range catalog {
			if !yield(&catalog[i]) {
				return
			}
		}
	}
}

// snapshot waits for the last retained snapshot that can name the object.
func snapshot(c Case) *Wait {
	var last *store.Snapshot
	for s := range c.snapshots {
		outlasts := last == nil || s.ExpiresAt.IsZero() || !last.ExpiresAt.IsZero() && s.ExpiresAt.After(last.ExpiresAt)
		if outlasts && s.Retained(c.Now) && Names(*s, c.Cleanup.Plan.CreatedAt, c.Cleanup.Deadline) {
			last = s
		}
	}
	if last == nil || !backedUp(c) {
		return nil
	}
	return &Wait{Reason: Snapshot, Detail: fmt.Sprintf("snapshot %q can name it", last.ID), Until: last.ExpiresAt,
		Wake: Wake(store.Ref{Tenant: last.Tenant, Kind: store.SnapshotKind, Name: last.ID})}
}

func backupWindow(c Case) *Wait {
	end := c.Cleanup.Deadline.Add(c.Backup)
	if c.Backup == 0 || !c.Now.Before(end) || !backedUp(c) {
		return nil
	}
	return &Wait{Reason: Snapshot, Detail: "retention.backup has not passed since the deadline", Until: end,
		Wake: WakeSettings + "backup"}
}

// staleCatalog waits while snapshots may be going unreported.
func staleCatalog(c Case) *Wait {
	if c.SnapshotMaxAge == 0 || !backedUp(c) {
		return nil
	}
	for s := range c.snapshots {
		if !s.LastTakenAt.Before(c.Now.Add(-c.SnapshotMaxAge)) {
			return nil
		}
	}
	return &Wait{Reason: Snapshot,
		Detail: "no snapshot is newer than retention.snapshot_max_age, so the catalog may be incomplete",
		Wake:   WakeCatalog + c.Cleanup.Tenant}
}

// cascade holds a project's or tenant's final cleanup until its members are done.
func cascade(c Case) *Wait {
	if !c.Unfinished {
		return nil
	}
	// This wait is no attempt, or the first storage error after it would meet the longest backoff.
	pause := min(max(c.Now.Sub(c.Cleanup.Deadline), time.Second), 5*time.Second)
	return &Wait{Reason: Cascade, Detail: "files or uploads in this scope are not purged yet", Until: c.Now.Add(pause)}
}

// objectLock waits for a version that must be erased. The store does not
// announce the end of a legal hold, so that is asked again with backoff.
func objectLock(c Case) *Wait {
	if c.Evidence == nil || !c.Evidence.Locked() {
		return nil
	}
	kept := keptArtifacts(c)
	until := c.Now
	for _, s := range c.Evidence.Sightings {
		switch {
		case kept.reason(s.Place) != "":
		case s.Lock.LegalHold:
			return &Wait{Reason: ObjectLock, Detail: "the store has a legal hold on a version",
				Until: c.Now.Add(backoff(c.Cleanup, 15*time.Minute)), Backoff: true}
		case s.Lock.Until.After(until):
			until = s.Lock.Until
		}
	}
	if !until.After(c.Now) {
		return nil
	}
	return &Wait{Reason: ObjectLock, Detail: "the store retains a version", Until: until}
}
