// Package doctor examines a deployment and says how to mend what it finds. It
// only reads: it creates no schema, stream or consumer, and sends storage no
// write and no delete.
//
// It is the service's own. It may import config, stream and the layers below consumer.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// Deployment is what is examined. None of it need be connected.
type Deployment struct {
	Config config.Config
	DB     *store.DB
	App    *store.Application
	// Stores has one entry for each of Config.Buckets.
	Stores []blob.Store
	// Timeout bounds the wait for each answer.
	Timeout time.Duration
}

// Examine runs every check, those of different services side by side.
func (d Deployment) Examine(ctx context.Context) Report {
	var (
		group              sync.WaitGroup
		database, nats     []Finding
		databaseAt, natsAt reading
		appFindings        []Finding
		buckets            = make([][]Finding, len(d.Stores))
		queries            [][]Finding
		storageAt          = make([]reading, len(d.Stores))
	)
	group.Go(func() { database, databaseAt = d.database(ctx) })
	group.Go(func() { nats, natsAt = d.nats(ctx) })
	group.Go(func() { appFindings, queries = d.references(ctx) })
	for i, s := range d.Stores {
		group.Go(func() { buckets[i] = d.bucket(ctx, d.Config.Buckets[i], s) })
		group.Go(func() { storageAt[i] = d.storageClock(ctx, d.Config.Buckets[i], s) })
	}
	group.Wait()

	findings := slices.Concat(database, appFindings, nats, clocks(databaseAt, natsAt, storageAt))
	for i := range buckets {
		findings = slices.Concat(findings, buckets[i], queries[i])
	}
	return reportOf(findings)
}

var errSilent = errors.New("no answer")

// ask gives up on a call after the timeout, and leaves it to end by itself: a
// driver's handshake and the search for AWS credentials do not heed a context.
func ask[T any](ctx context.Context, timeout time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	done := make(chan answer[T], 1)
	go func() {
		value, err := call(ctx)
		done <- answer[T]{value, err}
	}()
	select {
	case a := <-done:
		if a.err == nil || ctx.Err() == nil && !errors.Is(a.err, context.DeadlineExceeded) {
			return a.value, a.err
		}
	case <-ctx.Done():
	}
	var none T
	return none, fmt.Errorf("%w within %s", errSilent, timeout)
}

// answer is the outcome of one call.
type answer[T any] struct {
	value T
	err   error
}
