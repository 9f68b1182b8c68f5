package consumer

import (
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// slowAfter is how long a batch of cleanups may keep its worker.
	slowAfter = 8 * time.Second
	// maxSlow bounds the batches that run on without a worker.
	maxSlow = 6
)

// slowBatches lets a slow batch give up its worker, so that another batch can start.
type slowBatches struct {
	// group waits for every batch, and gets its error.
	group *errgroup.Group
	// places holds one token for each batch that runs without a worker.
	places chan struct{}
}

func newSlowBatches(group *errgroup.Group) slowBatches {
	return slowBatches{group: group, places: make(chan struct{}, maxSlow)}
}

// run starts a batch. It returns when the batch ends, or when the batch has run
// for slowAfter and there is a place for it among the slow ones.
func (s slowBatches) run(batch func() error) {
	done := make(chan struct{})
	s.group.Go(func() error {
		defer close(done)
		return batch()
	})
	select {
	case <-done:
		return
	case <-time.After(slowAfter):
	}
	select {
	case <-done:
	case s.places <- struct{}{}:
		s.group.Go(func() error {
			<-done
			<-s.places
			return nil
		})
	}
}
