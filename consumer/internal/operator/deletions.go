package operator

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/reaper/reaper/store"
)

// Report says how the deletions of a period stand now. No list in it is nil.
type Report struct {
	store.Period
	// At is the database's clock.
	At time.Time `json:"at"`
	// Within is how long a deletion may take; zero is no limit.
	Within  time.Duration   `json:"-"`
	Tenants []store.Account `json:"tenants"`
	Total   store.Account   `json:"total"`
	// Notes say what the report cannot speak for.
	Notes []string `json:"notes"`
}

func (r Report) limit() store.Limit { return store.Limit{Within: r.Within, At: r.At} }

// Report accounts for a period, whose Until may be zero for now. A bad tenant is a handlers.SelectorError.
func (r Reports) Report(ctx context.Context, p store.Period, within time.Duration) (Report, error) {
	p, now, err := r.resolvePeriod(ctx, p)
	if err != nil {
		return Report{}, err
	}
	report := Report{Period: p, At: now, Within: within}
	if report.Tenants, err = listOf(r.db.Accounts(ctx, p, report.limit())); err != nil {
		return report, err
	}
	for _, account := range report.Tenants {
		addAccount(&report.Total, account)
	}
	report.Notes, err = listOf(r.caveats(ctx, report))
	return report, err
}

func (r Reports) resolvePeriod(ctx context.Context, p store.Period) (store.Period, time.Time, error) {
	if _, err := r.Resolve(store.Selector{Tenant: p.Tenant}); err != nil {
		return p, time.Time{}, err
	}
	now, err := r.db.Now(ctx)
	if p.Until.IsZero() {
		p.Until = now
	}
	p.Since, p.Until = p.Since.UTC(), p.Until.UTC()
	return p, now.UTC(), err
}

func addAccount(total *store.Account, a store.Account) {
	// Sizes are the senders' own, and may be absurd.
	const most = 9e18
	total.Asked += a.Asked
	total.Finished += a.Finished
	total.Open += a.Open
	total.Kept += a.Kept
	total.Abandoned += a.Abandoned
	total.Recoverable += a.Recoverable
	total.Late += a.Late
	total.Measured += min(a.Measured, most-total.Measured)
	total.Declared += min(a.Declared, most-total.Declared)
}

func (r Reports) caveats(ctx context.Context, report Report) (notes []string, err error) {
	horizon, err := r.db.Horizon(ctx)
	if err != nil {
		return nil, err
	}
	if report.Since.Before(horizon) {
		notes = append(notes, fmt.Sprintf("History before %s is pruned (retention.history), so deletions that finished "+
			"before then are missing.", horizon.UTC().Format(time.RFC3339)))
	}
	backlogs, err := r.db.Backlogs(ctx)
	if backlogs.Cascades > 0 {
		notes = append(notes, "Files are still being settled after an upgrade or a change to a project or tenant, "+
			"so these counts may change.")
	}
	if backlogs.DeadLetters+backlogs.Outbox > 0 {
		notes = append(notes, fmt.Sprintf("Deletions among the events that are not applied are missing. "+
			"Dead letters: %d. In the outbox: %d.", backlogs.DeadLetters, backlogs.Outbox))
	}
	if n := report.Total.Recoverable; n > 0 {
		notes = append(notes, fmt.Sprintf("Of the finished deletions, %d may have left versions in storage.", n))
	}
	return notes, err
}

// Late yields the deletions that a report counts as late, a page at a time.
func (r Reports) Late(ctx context.Context, report Report) iter.Seq2[[]store.LateDeletion, error] {
	return func(yield func([]store.LateDeletion, error) bool) {
		for after := (store.LateDeletion{}); report.Total.Late > 0; {
			rows, err := r.db.LateAfter(ctx, report.Period, report.limit(), after, listPage)
			if !yield(rows, err) || len(rows) < listPage {
				return
			}
			after = rows[len(rows)-1]
		}
	}
}

// Reclaimed returns the bytes that purges freed on each day of UTC in a period. Days without any are left out.
func (r Reports) Reclaimed(ctx context.Context, p store.Period) ([]store.ReclaimedDay, error) {
	p, _, err := r.resolvePeriod(ctx, p)
	if err != nil {
		return nil, err
	}
	return listOf(r.db.ReclaimedByDay(ctx, p))
}
