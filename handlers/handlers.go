// Package handlers makes Reaper's decisions: Apply records events, and Purge is
// the one path that deletes bytes. It never acks a message and holds no SQL.
// It is the service's own, and imports store and events.
package handlers

import (
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
	"github.com/reaper/reaper/store/cdn"
)

// Settings are the configuration's sections retention and purge.
type Settings struct {
	Grace, MinGrace               time.Duration
	UploadSafety, TranscodeSafety time.Duration
	History                       time.Duration
	Backup, SnapshotMaxAge        time.Duration

	PurgeEnabled bool
	Lease        time.Duration
	Concurrency  int
	// Zero is no limit.
	MaxObjectsPerSecond, MaxFilesPerHour, MaxPrefixObjects int
}

// Bucket is a configured bucket and its store.
type Bucket struct {
	events.Bucket
	Store      blob.Store
	UniqueKeys bool
	Versions   string
	References []string
	// NoMultipart says that the store has no multipart uploads.
	NoMultipart bool
	// CDN is nil without an edge cache.
	CDN cdn.Purger
}

// Handlers is safe for use by many goroutines.
type Handlers struct {
	db       *store.DB
	app      *store.Application
	settings Settings
	layout   events.Layout
	buckets  map[string]Bucket
	cached   ledger.Cached
	log      zerolog.Logger
	observer Observer
	// inspecting holds a token while a batch has its turn; see takeTurn.
	inspecting chan struct{}
}

// New returns the handlers for these buckets.
func New(db *store.DB, app *store.Application, settings Settings, buckets []Bucket, log zerolog.Logger) *Handlers {
	h := &Handlers{db: db, app: app, settings: settings, buckets: map[string]Bucket{}, cached: ledger.Cached{}, log: log, observer: unobserved{}, inspecting: make(chan struct{}, 1)}
	for _, b := range buckets {
		h.layout = append(h.layout, b.Bucket)
		h.buckets[b.Name] = b
		h.cached[b.Name] = b.CDN != nil
	}
	return h
}

// bucket fails for one that left the configuration after its cleanup was recorded.
func (h *Handlers) bucket(name string) (Bucket, error) {
	b, ok := h.buckets[name]
	if !ok {
		return b, fmt.Errorf("bucket %q is not in this process's configuration; add it to buckets", name)
	}
	return b, nil
}

// each runs do for every element, as many at once as storage requests may be in flight.
func each[T any](h *Handlers, all []T, do func(T)) {
	next := make(chan T, len(all))
	for _, v := range all {
		next <- v
	}
	close(next)
	var workers sync.WaitGroup
	for range min(len(all), h.settings.Concurrency) {
		workers.Go(func() {
			for v := range next {
				do(v)
			}
		})
	}
	workers.Wait()
}
