package consumer

import (
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// slowAfter is how long a batch of cleanups may keep its worker.
	slowAfter = 8 * time.Second
	// quickBatch is so short that a batch would end on fresh evidence even if it took twice as long.
	quickBatch = 2500 * time.Millisecond
	// maxDetached bounds the batches that run on without a worker.
	maxDetached = 6
)

// batches lets a batch give up its worker, so that another can start. A slow batch does so that
// it holds up no other. And for each quick batch a later one does so at once, so that some commit while
// others wait for storage. Where batches take longer, more would only queue until their evidence went stale.
type batches struct {
	// group waits for every batch, and gets its error.
	group *errgroup.Group
	// places holds one token for each batch that runs without a worker.
	places chan struct{}
	// overlap lets quick batches give up their workers.
	overlap bool

	mu sync.Mutex
	// earned is how many batches may give up their workers at once, and endedAt when the last batch ended.
	earned  int
	endedAt time.Time
}

func newBatches(group *errgroup.Group, overlap bool) *batches {
	return &batches{group: group, places: make(chan struct{}, maxDetached), overlap: overlap}
}

// run starts a batch. It returns when the batch ends, or when the batch has had
// its time with the worker and there is a place for it.
func (b *batches) run(batch func() error) {
	withWorker := b.timeWithWorker()
	done := make(chan struct{})
	b.group.Go(func() error {
		defer close(done)
		defer b.noteEnd(time.Now())
		return batch()
	})
	select {
	case <-done:
		return
	case <-time.After(withWorker):
	}
	select {
	case <-done:
	case b.places <- struct{}{}:
		b.group.Go(func() error {
			<-done
			<-b.places
			return nil
		})
	}
}

func (b *batches) timeWithWorker() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.overlap && b.earned > 0 && time.Since(b.endedAt) < quickBatch {
		b.earned--
		return 0
	}
	return slowAfter
}

func (b *batches) noteEnd(began time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endedAt = time.Now()
	b.earned = min(b.earned+1, maxDetached)
	if b.endedAt.Sub(began) >= quickBatch {
		b.earned = 0
	}
}
