package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// ErrUnapplied refuses to end a history gap while stored events are missing from the database.
var ErrUnapplied = errors.New(
	"stored events are not applied; run `reaper replay` first, or accept their loss with --force")

// unreplayable is a stream that has dropped events which the database may lack. It is an ErrUnapplied.
type unreplayable string

func (s unreplayable) Error() string {
	return "stream " + string(s) + " drops events once they are acked, so they cannot be replayed; " +
		"publish its restores and holds again, then use --force"
}

func (unreplayable) Unwrap() error { return ErrUnapplied }

// Pause stops new purges of a tenant, or with "" of all. It needs only the database.
func (o *Operator) Pause(ctx context.Context, tenant string) error {
	if err := o.db.CheckSchema(ctx); err != nil {
		return err
	}
	return o.handlers.SetPaused(ctx, cmp.Or(tenant, events.AllTenants), true)
}

// Resumed says what a resume found.
type Resumed struct {
	// Gaps are the causes of the history gaps that it ended, or refused to end.
	Gaps []string `json:"gaps"`
	// Unapplied counts the stored events and purges that the database lacks.
	Unapplied   int      `json:"unapplied"`
	StillPaused []string `json:"still_paused"`
}

// Resume ends a tenant's pause, or with "" the pause of all and any history gap.
func (o *Operator) Resume(ctx context.Context, tenant string, force bool) (Resumed, error) {
	result := Resumed{Gaps: []string{}, StillPaused: []string{}}
	if err := o.db.CheckSchema(ctx); err != nil {
		return result, err
	}
	if tenant == "" {
		if err := o.closeGaps(ctx, force, &result); err != nil {
			return result, err
		}
	}
	if err := o.handlers.SetPaused(ctx, cmp.Or(tenant, events.AllTenants), false); err != nil {
		return result, err
	}
	paused, err := o.db.Pauses(ctx)
	result.StillPaused = append(result.StillPaused, paused...)
	return result, err
}

// closeGaps does a dry run of a replay from the marks, which stood still during the gap.
func (o *Operator) closeGaps(ctx context.Context, force bool, result *Resumed) error {
	streams, err := o.attach(ctx, false)
	if err != nil {
		return err
	}
	gaps, err := o.db.Gaps(ctx)
	if err != nil || len(gaps) == 0 {
		return err
	}
	marks, err := o.db.Marks(ctx)
	if err != nil {
		return err
	}
	from := map[string]uint64{}
	for _, m := range marks {
		from[m.Stream] = m.Sequence + 1
	}
	for _, g := range gaps {
		result.Gaps = append(result.Gaps, g.Cause)
		if name, ok := stream.AddedSource(g); ok {
			from[name] = 1
		}
	}
	// Purges are read from an hour before the last known commit, in case the clocks differ.
	known := slices.MinFunc(gaps, func(a, b store.Gap) int { return a.KnownUntil.Compare(b.KnownUntil) }).KnownUntil
	check := &replay{Operator: o, streams: streams, opts: ReplayOptions{Since: known.Add(-time.Hour), DryRun: true}}
	infos, err := check.run(ctx, from)
	if err != nil {
		return err
	}
	result.Unapplied = check.result.New + check.result.DeadLetters + check.result.Purges
	if result.Unapplied > 0 && !force {
		return fmt.Errorf("%w (%d found)", ErrUnapplied, result.Unapplied)
	}
	lostCommits := slices.ContainsFunc(gaps, stream.LostCommits)
	marks = nil
	for name, info := range infos {
		forgets := info.Config.Retention != jetstream.LimitsPolicy
		if lostCommits && !force && forgets && info.State.LastSeq >= from[name] {
			return unreplayable(name)
		}
		marks = append(marks, stream.MarkAt(info, info.State.LastSeq))
	}
	if err := o.handlers.CloseGaps(ctx, gaps, marks, result.Unapplied > 0); err != nil {
		return err
	}
	return streams.RecordCommit(ctx, "", nil)
}

// Approve lets cleanups that wait as needs_approval go on; "" is any tenant or file.
func (o *Operator) Approve(ctx context.Context, tenant, file string, dryRun bool) ([]store.Approval, error) {
	return o.handlers.Approve(ctx, tenant, file, dryRun)
}
