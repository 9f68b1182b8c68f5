// Package handlers turns events into facts, with one file for each family of
// events, and is the door to the packages below it: Apply records events, and
// Purge is the one path that deletes bytes. It never acks a message and holds no SQL.
// It is the service's own, and imports store and events.
package handlers

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/purge"
	"github.com/reaper/reaper/handlers/internal/report"
	"github.com/reaper/reaper/handlers/internal/sweep"
	"github.com/reaper/reaper/internal/tables"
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
	OrphanAge                     time.Duration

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
	// SoftDelete says that the provider may keep deleted objects, where no listing shows them.
	SoftDelete bool
	// Tables is nil if the bucket has none.
	Tables *tables.References
	// Limiter is the one that Store was opened with. Without it, Settings.Concurrency requests are made at once.
	Limiter *blob.Limiter
}

// Handlers is safe for use by many goroutines.
type Handlers struct {
	db       *store.DB
	settings Settings
	layout   events.Layout
	buckets  map[string]evidence.Bucket
	cached   ledger.Cached
	log      zerolog.Logger
	observer Observer
	mapper   Mapper

	purger   *purge.Purger
	sweeper  *sweep.Sweeper
	reporter *report.Reporter
}

// New returns the handlers for these buckets. Only the purger gets their stores as they are.
func New(db *store.DB, app *store.Application, settings Settings, buckets []Bucket, log zerolog.Logger) *Handlers {
	h := &Handlers{db: db, settings: settings, cached: ledger.Cached{},
		log: log, observer: unobserved{}, mapper: noSources}
	collector := &evidence.Collector{DB: db.Reader, App: app, Buckets: map[string]evidence.Bucket{},
		Concurrency: settings.Concurrency, Settings: guard.Settings{
			PurgeEnabled: settings.PurgeEnabled, Backup: settings.Backup, SnapshotMaxAge: settings.SnapshotMaxAge,
			MaxFilesPerHour: settings.MaxFilesPerHour, MaxPrefixObjects: settings.MaxPrefixObjects,
			OrphanAge: settings.OrphanAge}}
	h.purger = &purge.Purger{DB: db, Evidence: collector, Deleters: map[string]blob.Deleter{}, Cached: h.cached,
		CachedByKey: map[string]bool{}, Lease: settings.Lease, MaxObjectsPerSecond: settings.MaxObjectsPerSecond, Log: log}
	for _, b := range buckets {
		h.purger.Deleters[b.Name] = b.Store
		h.purger.CachedByKey[b.Name] = b.CDN != nil && !b.CDN.Prefixes()
		collector.Buckets[b.Name] = evidence.Bucket{Bucket: b.Bucket, Store: blob.ReadOnly(b.Store),
			UniqueKeys: b.UniqueKeys, Versions: b.Versions, References: b.References, NoMultipart: b.NoMultipart,
			SoftDelete: b.SoftDelete, Tables: b.Tables, Limiter: b.Limiter}
		h.layout = append(h.layout, b.Bucket)
		h.cached[b.Name] = b.CDN != nil
	}
	h.buckets = collector.Buckets
	h.sweeper = &sweep.Sweeper{DB: db, Evidence: collector, Retention: h.deletion(store.Fact{}, nil, false), Record: h.recordSwept}
	h.reporter = &report.Reporter{Collector: collector, Layout: h.layout}
	return h
}
