package evidence

import (
	"context"
	"errors"
	"sync"

	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// Versioned reports whether a delete may leave a version. Credentials that may not ask get true.
func (b Bucket) Versioned(ctx context.Context) (bool, error) {
	on, err := b.Store.Versioned(ctx)
	if errors.Is(err, blob.ErrDenied) {
		return true, b.Store.Check(ctx)
	}
	return on, err
}

// erases reports whether a plan asks for every version in this bucket to go.
func (b Bucket) erases(plan *store.Plan) bool {
	return b.Versions == "erase" || b.Versions == "on_request" && plan.Erase
}

// Inspector asks storage on behalf of one batch.
type Inspector struct {
	*Collector
	traits map[string]traits
}

// traits asks a bucket about itself at most once a batch. That also shows that
// it answers, so an outage costs one request and claims nothing.
type traits struct {
	versioned, lockable func() (bool, error)
}

// Inspector makes no request.
func (c *Collector) Inspector(ctx context.Context) *Inspector {
	in := &Inspector{Collector: c, traits: map[string]traits{}}
	for name, b := range c.Buckets {
		in.traits[name] = traits{
			versioned: sync.OnceValues(func() (bool, error) { return b.Versioned(ctx) }),
			lockable:  sync.OnceValues(func() (bool, error) { return b.Store.Lockable(ctx) }),
		}
	}
	return in
}

// AskBucket makes ahead of time the request that every collection begins with. The collection reports its failure.
func (in *Inspector) AskBucket(name string) {
	if t, known := in.traits[name]; known {
		_, _ = t.versioned()
	}
}
