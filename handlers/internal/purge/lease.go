package purge

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/reaper/reaper/store"
)

var errLeaseLost = errors.New("the lease lapsed, and another process took over")

// lease is this process's right to delete a batch. Its end is measured from
// before the database granted it, so it ends here first.
type lease struct {
	db       *store.DB
	token    string
	ids      []int64
	length   time.Duration
	progress func()

	mu    sync.Mutex
	since time.Time
	// err is why a renewal failed. None is tried after it.
	err error
}

// keepAlive renews the lease until stop is called.
func (l *lease) keepAlive(ctx context.Context) (stop func()) {
	stopping := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-stopping:
				return
			case <-time.After(l.length / 5):
				_, _ = l.renew(ctx) // the next delete meets the error
			}
		}
	})
	return func() {
		close(stopping)
		renewing.Wait()
	}
}

// renew extends the lease once a tenth of it is used, and returns its end.
func (l *lease) renew(ctx context.Context) (time.Time, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil && time.Since(l.since) >= l.length/10 {
		l.err = l.extend(ctx)
	}
	return l.since.Add(l.length), l.err
}

func (l *lease) extend(ctx context.Context) error {
	start := time.Now()
	held, err := l.db.Renew(ctx, l.ids, l.token, l.length)
	if err != nil {
		return err
	}
	if held < len(l.ids) {
		return errLeaseLost
	}
	l.since = start
	l.progress()
	return nil
}
