package operator

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/store"
)

// natsPatience is how long a report waits for NATS before it goes without.
const natsPatience = 3 * time.Second

// shownUnsettled is how many unsettled items a status names.
const shownUnsettled = 20

// Status is what waits in the whole deployment, and why. No list in it is nil.
type Status struct {
	// At is the database's clock.
	At time.Time `json:"at"`
	// Waiting has every open cleanup, by reason.
	Waiting []store.Tally `json:"waiting"`
	// Kept has the deletions that ended with bytes left in storage, by reason.
	Kept []store.Tally `json:"kept"`
	// Consumers is empty if NATS could not be asked, and NATSError then says why.
	Consumers []stream.Lag `json:"consumers"`
	NATSError string       `json:"nats_error,omitempty"`
	store.Backlogs
	UnknownFields []store.UnknownField `json:"unknown_fields"`
	// Paused lists the tenants that an operator has paused; "*" is all.
	Paused []string           `json:"paused"`
	Gaps   []store.Gap        `json:"history_gaps"`
	CDN    []store.CDNBacklog `json:"cdn"`
	// Unsettled has the first of the items that Postgres refused in a cascade.
	Unsettled []store.Unsettled `json:"unsettled"`
}

// Status answers without NATS too, as that may be what is down.
func (r Reports) Status(ctx context.Context) (s Status, err error) {
	if s.Consumers, err = listOf(r.lags(ctx)); err != nil {
		s.NATSError = err.Error()
	}
	var group errgroup.Group
	group.SetLimit(2) // the pool is the purge workers' too
	group.Go(func() (err error) { s.Waiting, err = listOf(r.db.Tallies(ctx, "")); return })
	group.Go(func() (err error) { s.Kept, err = listOf(r.db.KeptTallies(ctx, "")); return })
	group.Go(func() (err error) { s.At, err = r.db.Now(ctx); return })
	group.Go(func() (err error) { s.Backlogs, err = r.db.Backlogs(ctx); return })
	group.Go(func() (err error) { s.UnknownFields, err = listOf(r.db.UnknownFields(ctx)); return })
	group.Go(func() (err error) { s.Paused, err = listOf(r.db.Pauses(ctx)); return })
	group.Go(func() (err error) { s.Gaps, err = listOf(r.db.Gaps(ctx)); return })
	group.Go(func() (err error) { s.CDN, err = listOf(r.db.CDNBacklogs(ctx)); return })
	group.Go(func() (err error) { s.Unsettled, err = listOf(r.db.Refusals(ctx, shownUnsettled)); return })
	err = group.Wait()
	return s, err
}

// listOf makes an empty list [] in JSON, not null.
func listOf[T any](list []T, err error) ([]T, error) { return append([]T{}, list...), err }

func (r Reports) lags(ctx context.Context) ([]stream.Lag, error) {
	js, err := r.jetStream()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, natsPatience)
	defer cancel()
	return stream.Lags(ctx, js, r.cfg.NATS, r.cfg.Sources)
}
