package consumer

import (
	"context"
	"encoding/json"
	"time"

	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/store"
)

const (
	// backlog is how many cleanup messages may wait for a worker. It is small
	// so that one tenant's flood never stands long in front of another's work.
	backlog = 2
)

// relay sends the cleanups that are due to the work queue.
type relay struct {
	*session
	// tenant is the last one served; the next batch starts after it.
	tenant string
}

// pass returns how long there is nothing more to do.
func (r *relay) pass(ctx context.Context) (time.Duration, error) {
	queue, err := r.db.QueueState(ctx)
	if err != nil {
		return 0, err
	}
	var due, woken int
	if queue.DueIn == 0 {
		if due, err = r.db.ReadyDue(ctx); err != nil {
			return 0, err
		}
	}
	if queue.Woken {
		if woken, err = r.db.ReadyWoken(ctx); err != nil {
			return 0, err
		}
	}
	if queue.Ready || due+woken > 0 {
		err = r.fill(ctx)
	}
	switch {
	case due+woken > 0:
		return 0, err
	case queue.Ready || queue.Woken || queue.DueIn == 0:
		return poll / 10, err
	default:
		return min(queue.DueIn, poll), err
	}
}

// fill sends batches until every idle worker has one and the backlog is full.
func (r *relay) fill(ctx context.Context) error {
	info, err := r.streams.ConsumerInfo(ctx, r.streams.Work)
	if err != nil {
		return err
	}
	for range backlog + info.NumWaiting - int(info.NumPending) {
		if sent, err := r.send(ctx); !sent || err != nil {
			return err
		}
	}
	return nil
}

// send publishes inside the transaction that marks the rows, so a failed
// publish leaves them ready. The message has no Nats-Msg-Id: JetStream would
// silently drop one that is sent again.
func (r *relay) send(ctx context.Context) (sent bool, err error) {
	err = r.db.InTx(ctx, store.Queue, func(tx *store.Tx) error {
		ready, err := tx.NextReady(ctx, r.tenant, r.batchWeight())
		if err != nil || len(ready) == 0 {
			return err
		}
		var ids []int64
		weight := 0
		for _, c := range ready {
			weight += c.Weight
			if weight > r.batchWeight() && len(ids) > 0 {
				break
			}
			ids, r.tenant = append(ids, c.ID), c.Tenant
		}
		if ids, err = tx.MarkSent(ctx, ids, r.cfg.Purge.Lease); err != nil || len(ids) == 0 {
			return err
		}
		body, err := json.Marshal(cleanupMessage{ids})
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, stream.PublishTimeout)
		defer cancel()
		_, err = r.js.Publish(ctx, r.streams.Names.WorkSubject, body)
		sent = err == nil
		return err
	})
	return sent, err
}

// batchWeight is at most a second's worth under a limit on deletes, so that
// cleanups are not claimed and checked long before their turn.
func (r *relay) batchWeight() int {
	if perSecond := r.cfg.Purge.MaxObjectsPerSecond; perSecond > 0 {
		return min(perSecond, store.BatchWeight)
	}
	return store.BatchWeight
}
