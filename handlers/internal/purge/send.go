package purge

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store/blob"
)

const (
	// leastSendTime is for how long requests may be begun on evidence that took long to collect.
	leastSendTime = time.Second
	// oldestEvidence is the most that other cleanups of a batch can age a cleanup's evidence.
	oldestEvidence = 15 * time.Second
)

// company is the deletes that may share a request.
type company struct {
	bucket  string
	aborts  bool
	tenant  string
	cleanup int64
}

// companyOf fills requests across files. After a failure a tenant goes by itself,
// and after more a cleanup, so that one key which fails a whole request ends up alone.
func companyOf(d deletion) company {
	c := company{bucket: d.Bucket, aborts: d.Action == guard.Abort}
	if d.job.Attempts >= 1 {
		c.tenant = d.job.Tenant
	}
	if d.job.Attempts >= 3 {
		c.cleanup = d.job.ID
	}
	return c
}

// send is the only code that deletes bytes. It returns one result for each
// deletion: nil only if storage confirmed that very key. A request that cannot
// begin while its evidence is fresh gets blob.ErrUnsent, and is decided again.
func (r rounds) send(ctx context.Context, deletes []deletion, alone bool) ([]error, error) {
	if len(deletes) == 0 {
		return nil, nil
	}
	decided := time.Now()
	leaseEnd, err := r.records.announce(ctx, deletes)
	if err != nil {
		return nil, err
	}
	results := make([]error, len(deletes))
	for i := range results {
		results[i] = blob.ErrUnsent
	}
	companies := map[company][]int{}
	for i, d := range deletes {
		companies[companyOf(d)] = append(companies[companyOf(d)], i)
	}
	ctx, cancel := context.WithDeadline(ctx, leaseEnd)
	defer cancel()
	var sending sync.WaitGroup
	for c, members := range companies {
		sendBy := lastMoment(askedAt(deletes, members), decided, alone)
		switch {
		case time.Now().After(sendBy):
		case c.aborts:
			sending.Go(func() { r.abort(ctx, sendBy, deletes, members, results) })
		default:
			sending.Go(func() { r.delete(ctx, sendBy, deletes, members, results) })
		}
	}
	sending.Wait()
	return results, nil
}

// askedAt is the time of the oldest evidence for some of the deletes.
func askedAt(deletes []deletion, members []int) time.Time {
	oldest := slices.MinFunc(members, func(a, b int) int {
		return deletes[a].job.Evidence.At.Compare(deletes[b].job.Evidence.At)
	})
	return deletes[oldest].job.Evidence.At
}

// lastMoment is until when a request may begin. Evidence that went stale while it
// was collected is used at once, or a slow store would never see a delete.
func lastMoment(asked, decided time.Time, alone bool) time.Time {
	allowed := max(guard.MaxEvidenceAge, decided.Sub(asked)+leastSendTime)
	if !alone {
		allowed = min(allowed, oldestEvidence)
	}
	return asked.Add(allowed)
}

func (r rounds) delete(ctx context.Context, sendBy time.Time, deletes []deletion, members []int, results []error) {
	first := deletes[members[0]]
	if !slices.ContainsFunc(members, func(i int) bool { return deletes[i].job.Tenant != first.job.Tenant }) {
		ctx = blob.ForTenant(ctx, first.job.Tenant)
	}
	targets := make([]blob.Target, len(members))
	for n, i := range members {
		targets[n] = deletes[i].Target
	}
	for n, err := range r.deleters[first.Bucket].Delete(ctx, sendBy, targets) {
		results[members[n]] = err
	}
}

func (r rounds) abort(ctx context.Context, sendBy time.Time, deletes []deletion, members []int, results []error) {
	evidence.Each(r.inspector.Width(deletes[members[0]].Bucket), members, func(i int) {
		d := deletes[i]
		if time.Now().Before(sendBy) {
			results[i] = r.deleters[d.Bucket].Abort(blob.ForTenant(ctx, d.job.Tenant), d.Target.Key, d.UploadID)
		}
	})
}
