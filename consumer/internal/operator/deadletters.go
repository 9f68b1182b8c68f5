package operator

import (
	"context"
	"fmt"
	"io"

	"github.com/reaper/reaper/store"
)

// DeadLetter reads one dead letter, resolved or not.
func (o *Operator) DeadLetter(ctx context.Context, id int64) (store.DeadLetter, error) {
	return o.db.DeadLetter(ctx, id)
}

// WriteBody copies a dead letter's body to w, however large it is.
func (o *Operator) WriteBody(ctx context.Context, id int64, w io.Writer) error {
	return o.db.WriteBody(ctx, id, w)
}

// Retry applies a dead letter again under today's configuration.
func (o *Operator) Retry(ctx context.Context, id int64) error {
	size, err := o.db.OversizedLetter(ctx, id)
	if err != nil {
		return err
	}
	if size > 0 {
		return fmt.Errorf("the body has %d bytes, and the limit of reaper.enqueue is %d; "+
			"enqueue a smaller event, then discard this one", size, store.MaxEnqueuedBytes)
	}
	return o.handlers.Retry(ctx, id)
}

// Discard resolves a dead letter without applying it.
func (o *Operator) Discard(ctx context.Context, id int64) error { return o.handlers.Discard(ctx, id) }
