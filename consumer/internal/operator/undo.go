package operator

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
)

// UndoOptions select deletions by when JetStream stored them. A zero Until is now.
type UndoOptions struct {
	Since, Until time.Time
	Tenant       string
	DryRun       bool
}

// Undone counts the items whose deletions were taken back, or would be, and those that were too late.
type Undone struct {
	DryRun   bool `json:"dry_run"`
	Restored int  `json:"restored"`
	TooLate  int  `json:"too_late"`
}

// Undo publishes one deletions.undone. It applies that event itself too, so from
// then on no claim can take what it saved, and the list of the others is final.
func (o *Operator) Undo(ctx context.Context, opts UndoOptions, tooLate func(handlers.TooLate)) (Undone, error) {
	undo := events.DeletionsUndone{Meta: events.Meta{TenantID: cmp.Or(opts.Tenant, events.AllTenants)},
		Since: opts.Since, Until: opts.Until}
	result := Undone{DryRun: opts.DryRun}
	err := events.Validate(undo)
	if err == nil && !opts.DryRun {
		undo.ID = rand.Text()
		var stored time.Time
		stored, err = o.publishAndApply(ctx, undo)
		if undo.Until.IsZero() || stored.Before(undo.Until) {
			undo.Until = stored
		}
	}
	if err != nil {
		return result, err
	}
	result.Restored, err = o.handlers.Undoable(ctx, undo, func(late handlers.TooLate) {
		result.TooLate++
		tooLate(late)
	})
	return result, err
}

func (o *Operator) publishAndApply(ctx context.Context, e events.Event) (stored time.Time, err error) {
	streams, err := o.attach(ctx, false)
	if err != nil {
		return stored, err
	}
	body, err := json.Marshal(e)
	if err != nil {
		return stored, err
	}
	subject := events.WithPrefix(o.cfg.NATS.SubjectPrefix, e.Subject())
	ack, err := o.js.PublishMsg(ctx,
		&nats.Msg{Subject: subject, Data: body, Header: nats.Header{events.NativeHeader: {"1"}}})
	if err != nil {
		return stored, fmt.Errorf("publish %s: %w", subject, err)
	}
	m, found, err := streams.MessageAt(ctx, ack.Stream, ack.Sequence)
	if err != nil {
		return stored, err
	}
	if !found {
		// A work-queue or interest stream has dropped it, so a service has applied it.
		return time.Now(), o.finishCascades(ctx)
	}
	applied, err := o.handlers.Apply(ctx, []handlers.Message{{Subject: e.Subject(), Body: body,
		Stream: ack.Stream, Sequence: ack.Sequence, Stored: m.Time}})
	if err == nil && applied.Dead > 0 {
		err = errors.New("the event became a dead letter; see `reaper dead list`")
	}
	if err != nil {
		return stored, err
	}
	return m.Time, o.finishCascades(ctx)
}
