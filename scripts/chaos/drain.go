package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// drain returns nil once Reaper has nothing left to do, or what it was still busy with.
func (s *stack) drain(ctx context.Context, limit time.Duration, holdings []*holding) error {
	// Work passes between JetStream and Postgres, so one look at each could miss it.
	const looks = 4
	var quiet int
	return retry(ctx, limit, func(ctx context.Context) error {
		// A process that was killed while it purged the CDN leaves a lease of two minutes, which is not sat out.
		_, err := s.db.ExecContext(ctx, `UPDATE reaper.cdn_purges SET due_at = now() WHERE due_at > now() + '1 minute'`)
		if err := errors.Join(err, s.idle(ctx), s.allGone(ctx, holdings)); err != nil {
			quiet = 0
			return err
		}
		quiet++
		if quiet < looks {
			return errors.New("it had only just gone quiet")
		}
		return nil
	})
}

func (s *stack) allGone(ctx context.Context, holdings []*holding) (err error) {
	deleted := s.deleted()
	for _, h := range holdings {
		if h.fate == givenUp && deleted[h.key].done.IsZero() {
			tenant, _, _ := strings.Cut(h.key, "/")
			err = errors.Join(err, fmt.Errorf("%s is not deleted", h.key), s.cutBackoff(ctx, tenant, "referenced"))
		}
	}
	return err
}

// cutBackoff stands in for the passing of time: a tenant's cleanups that would be
// looked at again after minutes are due now. Every guard is still asked.
func (s *stack) cutBackoff(ctx context.Context, tenant, reason string) error {
	_, err := s.db.ExecContext(ctx, `UPDATE reaper.cleanups SET due_at = now() WHERE id IN (
		SELECT id FROM reaper.cleanups WHERE tenant_id = $1 AND reason = $2 AND sent_at IS NULL
			AND due_at > now() + '6 seconds' FOR UPDATE SKIP LOCKED)`, tenant, reason)
	return err
}

// applied returns nil once every event up to a sequence is acked.
func (s *stack) applied(ctx context.Context, sequence uint64) error {
	stream, err := s.js.Stream(ctx, eventStream)
	if err != nil {
		return err
	}
	consumers, found := stream.ListConsumers(ctx), 0
	for c := range consumers.Info() {
		found++
		if c.AckFloor.Stream < sequence && (c.NumPending > 0 || c.NumAckPending > 0) {
			err = fmt.Errorf("consumer %s has %d messages to fetch and %d to ack",
				c.Name, c.NumPending, c.NumAckPending)
		}
	}
	if err == nil && found < 2 {
		err = errors.New("a consumer is missing")
	}
	return errors.Join(err, consumers.Err())
}

// idle reads Reaper's private tables, but only to know when to stop waiting.
// The stories of the model application have done their own waiting.
func (s *stack) idle(ctx context.Context) error {
	if err := s.applied(ctx, math.MaxUint64); err != nil {
		return err
	}
	var open []string
	err := s.db.SelectContext(ctx, &open, `
		SELECT format('%s cleanups wait for %L (%s: %s)', count(*), reason, min(tenant_id), min(detail))
		FROM reaper.cleanups WHERE NOT starts_with(tenant_id, $1)
			AND (reason NOT IN ('hold', 'snapshot', 'referenced', 'name_reused') OR due_at IS NULL) GROUP BY reason
		UNION ALL SELECT 'events are in the outbox' WHERE EXISTS (SELECT FROM reaper.outbox)
		UNION ALL SELECT 'receipts are unpublished' WHERE EXISTS (SELECT FROM reaper.receipts)
		UNION ALL SELECT 'CDN purges are open' WHERE EXISTS (SELECT FROM reaper.cdn_purges)
		UNION ALL SELECT 'wakes are pending' WHERE EXISTS (SELECT FROM reaper.wakes)`, modelPrefix)
	if err == nil && len(open) > 0 {
		return fmt.Errorf("%q", open)
	}
	return err
}
