package handlers

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// finish commits the outcome of the jobs that the lease still holds. The bytes
// are gone by now, so it outlasts a shutdown briefly and an outage for a lease.
func (h *Handlers) finish(ctx context.Context, jobs []*job, lease *lease) error {
	giveUp := time.Now().Add(lease.length)
	for {
		attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		err := ledger.Isolate(jobs, func(batch []*job) error {
			var ended attempts
			err := h.db.InTx(attempt, store.Items, func(tx *store.Tx) error {
				ended = make(attempts, len(batch))
				return h.finishIn(attempt, tx, batch, lease.token, ended)
			})
			if err == nil {
				ended.committed()
			}
			return err
		}, func(j *job, err error) error { return h.postpone(attempt, j, lease.token, err) })
		cancel()
		if err == nil {
			h.logFinished(jobs)
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case now := <-time.After(time.Second):
			if now.After(giveUp) {
				return err
			}
		}
	}
}

func (h *Handlers) finishIn(ctx context.Context, tx *store.Tx, jobs []*job, token string, ended attempts) error {
	l, err := ledger.Lock(ctx, tx, h.cached, refsOf(jobs))
	if err != nil {
		return err
	}
	if err := l.LoadScopes(ctx); err != nil {
		return err
	}
	for _, j := range jobs {
		e := l.Entry(j.Ref())
		c := e.Cleanup(j.ID)
		if c == nil || c.Token != token {
			continue
		}
		c.Progress, c.Token = j.Progress, ""
		if slices.ContainsFunc(c.Plan.Artifacts, func(a store.Artifact) bool { return a.Prefix }) {
			l.ReleaseEvictions(c)
		}
		kept := j.kept()
		switch left := state.Left(c.Plan, kept); {
		case j.err != nil:
			w := guard.Failed(c, l.Now, j.err)
			l.Park(c, w)
			ended[j] = j.waiting(w)
		case c.Plan.Pass == store.Leftover && len(left) > 0:
			// A leftover gives its claim back, and waits with what is still referenced.
			l.Lift(c)
			l.Evict(c.Plan.Artifacts)
			c.Plan, c.NewPlan, c.Progress.InUse = state.Narrow(c.Plan, left), true, j.evidence.Referrer.InUse()
			c.Progress.ClaimedAt = time.Time{}
			c.Progress.Kept = slices.DeleteFunc(kept, func(k events.Kept) bool { return k.Reason == guard.Referenced })
			c.Progress.Objects, c.Progress.Bytes = c.Progress.Objects+j.count, c.Progress.Bytes+j.bytes
			w := guard.Awaiting(c, l.Now, *j.evidence)
			l.Park(c, w)
			ended[j] = j.waiting(w)
		default:
			complete(l, e, j, kept)
			ended[j] = j.purged(l.Now, kept)
		}
	}
	return l.Commit(ctx)
}

// complete records a finished cleanup and its receipt. Settling then releases
// the quota and opens whatever follows.
func complete(l *ledger.Ledger, e *ledger.Entry, j *job, kept []events.Kept) {
	purge := store.Purge{Part: j.Part, ClaimedAt: j.Progress.ClaimedAt, FinishedAt: l.Now, Kept: kept,
		InUse: j.evidence.Referrer.InUse(), Versions: j.versioned}
	kept = append(slices.Clone(kept), j.members...)
	l.Evict(j.Plan.Artifacts)
	held := e.Used + e.Reserved
	e.AddPurge(purge)
	l.SettleEntry(e)

	p := j.Plan
	data := events.ReceiptData{TenantID: e.Tenant, ProjectID: p.ProjectID, FileID: p.FileID, UploadID: p.UploadID,
		AttemptID: p.AttemptID, EventID: p.EventID, PurgeAfter: j.Deadline.UTC(), SizeBytes: p.Size,
		Outcome: &events.Outcome{Cleanup: j.Part, StartedAt: purge.ClaimedAt, ReleasedBytes: held - e.Used - e.Reserved,
			ObjectsDeleted: j.Progress.Objects + j.count, BytesDeleted: j.Progress.Bytes + j.bytes,
			Kept: fitting(kept), KeptCount: len(kept), Recoverable: j.versioned || len(kept) > 0}}
	if i := slices.IndexFunc(p.Artifacts, heads); i >= 0 {
		data.Bucket, data.Key = p.Artifacts[i].Bucket, p.Artifacts[i].Key
	}
	l.ReportPurge(e, p, data)
}

// kept lists what the job would have deleted and did not.
func (j *job) kept() []events.Kept {
	if len(j.found)+len(j.spared) == 0 {
		return j.Progress.Kept
	}
	reasons := maps.Clone(j.found)
	for p, reason := range j.spared {
		if j.names(p) {
			reasons[p] = reason
		}
	}
	kept := slices.Clone(j.Progress.Kept)
	for p, reason := range reasons {
		kept = append(kept, events.Kept{Bucket: p.Bucket, Key: p.Key, Prefix: p.Prefix, Reason: reason})
	}
	slices.SortFunc(kept, func(a, b events.Kept) int {
		return cmp.Or(strings.Compare(a.Bucket, b.Bucket), strings.Compare(a.Key, b.Key))
	})
	return slices.Compact(kept)
}

// fitting cuts a list of kept keys so that its receipt fits a NATS message,
// even if every byte needs escaping.
func fitting(kept []events.Kept) []events.Kept {
	size := 0
	for i, k := range kept {
		if size += len(k.Bucket) + len(k.Key) + 16; size > 100_000 {
			return kept[:i]
		}
	}
	return append([]events.Kept{}, kept...)
}

func (h *Handlers) logFinished(jobs []*job) {
	var done int
	var objects int64
	var failure error
	for _, j := range jobs {
		if objects += j.count + j.Progress.Objects; j.err == nil {
			done++
		}
		failure = cmp.Or(failure, j.err)
	}
	if done > 0 {
		h.log.Info().Int("cleanups", done).Int64("objects", objects).Msg("purged")
	}
	if failure != nil {
		h.log.Warn().Err(failure).Int("cleanups", len(jobs)-done).Msg("cleanups stay open and will be tried again")
	}
}
