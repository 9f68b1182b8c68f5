// Package evidence asks storage, pins, queries, intake and Reaper's own record
// what the guards need to know. It can only read: its stores have no way to
// delete. It imports guard, store and tables.
package evidence

import (
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/internal/tables"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// Bucket is a configured bucket, and a way to read it.
type Bucket struct {
	events.Bucket
	Store      blob.Reader
	UniqueKeys bool
	Versions   string
	References []string
	// NoMultipart says that the store has no multipart uploads.
	NoMultipart bool
	// SoftDelete says that the provider may keep deleted objects, where no listing shows them.
	SoftDelete bool
	// Tables is nil if the bucket has none.
	Tables *tables.References
	// Limiter is the store's, if it is known.
	Limiter *blob.Limiter
}

// Queried reports whether the application's database is asked which keys are in use.
func (b Bucket) Queried() bool { return len(b.References) > 0 || b.Tables != nil }

// UnusedGrace is the least grace of an object that no event gave up, but that was found unused.
func (b Bucket) UnusedGrace() time.Duration {
	if b.Tables == nil {
		return 0
	}
	return b.Tables.Grace
}

// Collector is safe for use by many goroutines.
type Collector struct {
	DB       store.Reader
	App      *store.Application
	Buckets  map[string]Bucket
	Settings guard.Settings
	// Concurrency is how many storage requests a report or sweep has in flight. A purge asks Width.
	Concurrency int
}

// Subject is a cleanup that evidence is collected about.
type Subject struct {
	*store.Cleanup
	// Survey is what was found before the claim.
	Survey *guard.Evidence
	// Evidence is the latest. Each step of a collection replaces it.
	Evidence *guard.Evidence
	// Awaited is the position that the references were last tied to.
	Awaited *store.Awaited

	// purging holds the keys that another cleanup was seen deleting; see notePurges.
	purging map[store.Place]bool
}

// Bucket fails for one that left the configuration after its cleanup was recorded.
func (c *Collector) Bucket(name string) (Bucket, error) {
	b, ok := c.Buckets[name]
	if !ok {
		return b, fmt.Errorf("bucket %q is not in this process's configuration; add it to buckets", name)
	}
	return b, nil
}

// Width is how many requests to a bucket one collection should have under way.
func (c *Collector) Width(bucket string) int {
	if limiter := c.Buckets[bucket].Limiter; limiter != nil {
		return limiter.Width()
	}
	return c.Concurrency
}

// Each calls do for every element, in order and at most limit at once.
func Each[T any](limit int, all []T, do func(T)) {
	var calls errgroup.Group
	calls.SetLimit(max(limit, 1))
	for _, v := range all {
		calls.Go(func() error {
			do(v)
			return nil
		})
	}
	_ = calls.Wait() // no call fails
}
