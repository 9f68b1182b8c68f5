package purge

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// readyReceipts finds out the rest of what the finished jobs' receipts must say.
func (r *run) readyReceipts(ctx context.Context, jobs []*job) {
	for _, j := range where(jobs, (*job).done) {
		j.forgetDeleted(ctx, r.inspector)
		if scope, ends := evidence.EndsScope(j.Cleanup); ends {
			j.fail(r.findMembers(ctx, j, scope))
		}
	}
}

// forgetDeleted drops from what was kept the artifacts that had gone before:
// by a delete whose answer was lost, or as the last objects of a prefix.
func (j *job) forgetDeleted(ctx context.Context, inspector *evidence.Inspector) {
	if len(j.Progress.Kept) == 0 {
		return
	}
	kept := map[store.Place]bool{}
	for _, k := range j.Progress.Kept {
		kept[guard.PlaceOf(k)] = true
	}
	absent := inspector.Absent(ctx, &j.Subject, func(index int) bool {
		touched := j.Progress.Doubt || j.Progress.Listings[index].Objects > 0
		return touched && kept[j.Plan.Artifacts[index].Place]
	})
	j.Progress.Kept = slices.DeleteFunc(j.Progress.Kept, func(k events.Kept) bool { return absent[guard.PlaceOf(k)] })
}

// findMembers notes what the purges in a job's project or tenant deleted and left behind.
func (r *run) findMembers(ctx context.Context, j *job, scope store.Scope) error {
	purged, err := r.DB.CountPurged(ctx, scope, j.Plan.Cutoff)
	if err != nil {
		return err
	}
	j.purgedMembers = &purged
	isCleaned := func(p store.Place) bool {
		return slices.ContainsFunc(j.Plan.Artifacts, func(a store.Artifact) bool { return a.Place == p })
	}
	return ledger.EachRemaining(ctx, r.DB.Reader, scope, func(_ []*store.Item, states []state.State) error {
		for _, s := range states {
			j.memberVersions = j.memberVersions || s.Versions
			for _, k := range s.Kept {
				// The tenant's own purge speaks for whatever lies in its namespaces.
				if !slices.ContainsFunc(guard.PlaceOf(k).Covering(), isCleaned) {
					j.members = append(j.members, k)
				}
			}
		}
		return nil
	})
}

// kept lists what the job would have deleted and did not, each place once.
func (j *job) kept() []events.Kept {
	kept := slices.Concat(j.Progress.Kept, j.Progress.KeptInside)
	// Of two reasons "referenced" sorts first, and it is the one that is looked at again later.
	slices.SortFunc(kept, func(a, b events.Kept) int {
		return cmp.Or(strings.Compare(a.Bucket, b.Bucket), strings.Compare(a.Key, b.Key), strings.Compare(a.Reason, b.Reason))
	})
	return slices.CompactFunc(kept, func(a, b events.Kept) bool { return guard.PlaceOf(a) == guard.PlaceOf(b) })
}

// hidden reports whether a prefix may hold objects that no listing showed.
func (j *job) hidden() bool {
	for _, listing := range j.Progress.Listings {
		if listing.Hidden {
			return true
		}
	}
	return j.Progress.Unlisted
}

// complete records a finished cleanup and its receipt. Settling then releases
// the quota and opens whatever follows.
func (j *job) complete(l *ledger.Ledger, e *ledger.Entry, kept []events.Kept) Attempt {
	purge := store.Purge{Part: j.Part, ClaimedAt: j.Progress.ClaimedAt, FinishedAt: l.Now, Kept: kept,
		Objects: j.Progress.Objects,
		InUse:   j.Progress.KeptInUse, Versions: j.Survey.Versioned || j.memberVersions, Unlisted: j.hidden()}
	l.Evict(j.Plan.Artifacts)
	held := e.Used + e.Reserved
	e.AddPurge(purge)
	l.SettleEntry(e)

	all := slices.Concat(kept, j.members)
	p := j.Plan
	data := events.ReceiptData{TenantID: e.Tenant, ProjectID: p.ProjectID, FileID: p.FileID, UploadID: p.UploadID,
		AttemptID: p.AttemptID, EventID: p.EventID, PurgeAfter: j.Deadline.UTC(), SizeBytes: p.Size,
		Outcome: &events.Outcome{Cleanup: j.Part, StartedAt: purge.ClaimedAt, ReleasedBytes: held - e.Used - e.Reserved,
			ObjectsDeleted: j.Progress.Objects, BytesDeleted: j.Progress.Bytes,
			Kept: fitting(all), KeptCount: len(all), Recoverable: purge.Versions || purge.Unlisted || len(all) > 0}}
	if m := j.purgedMembers; m != nil {
		data.FilesPurged, data.TotalObjectsDeleted = new(m.Files), new(m.Objects+j.Progress.Objects)
	}
	key := p.CurrentKey()
	data.Bucket, data.Key = key.Bucket, key.Key
	l.ReportPurge(e, p, data)
	return Attempt{Outcome: Purged, Objects: j.Progress.Objects, Bytes: j.Progress.Bytes, Kept: kept, Delay: l.Now.Sub(j.Deadline)}
}

// fitting cuts a list of kept keys so that its receipt fits a NATS message,
// even if every byte needs escaping.
func fitting(kept []events.Kept) []events.Kept {
	size := 0
	for i, k := range kept {
		size += len(k.Bucket) + len(k.Key) + 16
		if size > 100_000 {
			return kept[:i]
		}
	}
	return append([]events.Kept{}, kept...)
}
