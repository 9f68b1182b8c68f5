// Package consumer connects the handlers to JetStream: intake, the relay and
// the purge loop. It alone acks messages. It is the service's own, and may
// import every layer below it.
package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/consumer/internal/stream"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/internal/tables"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
	"github.com/reaper/reaper/store/cdn"
)

// core is what the service and the operator's commands share.
type core struct {
	cfg      config.Config
	log      zerolog.Logger
	db       *store.DB
	app      *store.Application
	buckets  []handlers.Bucket
	handlers *handlers.Handlers
}

// newCore makes no connection.
func newCore(cfg config.Config, log zerolog.Logger) (*core, error) {
	c := &core{cfg: cfg, log: log}
	for i, rules := range cfg.Layout() {
		b, err := openBucket(cfg, cfg.Buckets[i], newLimiter(cfg.Purge))
		b.Bucket = rules
		if err != nil {
			return nil, fmt.Errorf("bucket %s: %w", rules.Name, err)
		}
		c.buckets = append(c.buckets, b)
	}
	programs, err := cfg.Programs()
	if err != nil {
		return nil, err
	}
	if c.db, err = store.Open(cfg.Database.URL, maxBatches+8); err != nil {
		return nil, err
	}
	if c.app, err = store.OpenApplication(cmp.Or(cfg.Database.ReferencesURL, cfg.Database.URL), cfg.Database.ReferencesTimeout); err != nil {
		return nil, errors.Join(err, c.db.Close())
	}
	for i, b := range cfg.Buckets {
		c.buckets[i].Tables = tables.NewReferences(c.app.Pool(), b.Tables, cfg.UnusedGrace(b))
	}
	c.handlers = handlers.New(c.db, c.app, settingsOf(cfg), c.buckets, log)
	c.handlers.MapWith(programs.Map)
	return c, nil
}

func settingsOf(cfg config.Config) handlers.Settings {
	return handlers.Settings{
		Grace: cfg.Retention.Grace, MinGrace: cfg.Retention.MinGrace,
		UploadSafety: cfg.Retention.UploadSafety, TranscodeSafety: cfg.Retention.TranscodeSafety,
		Backup: cfg.Retention.Backup, SnapshotMaxAge: cfg.Retention.SnapshotMaxAge, History: cfg.Retention.History,
		OrphanAge:    cfg.Retention.OrphanAge,
		PurgeEnabled: cfg.Purge.Enabled, Lease: cfg.Purge.Lease, Concurrency: newLimiter(cfg.Purge).Limit(),
		MaxObjectsPerSecond: cfg.Purge.MaxObjectsPerSecond, MaxFilesPerHour: cfg.Purge.MaxFilesPerHour, MaxPrefixObjects: cfg.Purge.MaxPrefixObjects,
	}
}

// newLimiter returns the limiter for one bucket.
func newLimiter(cfg config.Purge) *blob.Limiter {
	if cfg.Concurrency == 0 {
		return blob.NewAdaptiveLimiter()
	}
	return blob.NewLimiter(cfg.Concurrency)
}

func lacksMultipart(b config.Bucket) bool { return b.Provider == "infrai" }

func openBucket(cfg config.Config, settings config.Bucket, limit *blob.Limiter) (b handlers.Bucket, err error) {
	b = handlers.Bucket{UniqueKeys: settings.UniqueKeys, Versions: settings.Versions, References: settings.References,
		NoMultipart: lacksMultipart(settings), SoftDelete: cfg.SoftDeletes(settings), Limiter: limit}
	b.Store, err = openStore(cfg, settings, limit)
	if err == nil && settings.CDN.Provider != "" {
		b.CDN, err = cdn.New(cdn.Config(settings.CDN))
	}
	return b, err
}

func openStore(cfg config.Config, settings config.Bucket, limit *blob.Limiter) (blob.Store, error) {
	if settings.Provider == "infrai" {
		infrai := blob.InfraiConfig{Endpoint: cfg.Infrai.Endpoint, APIKey: cfg.Infrai.APIKey}
		return blob.NewInfrai(infrai, settings.Name, limit)
	}
	s3, err := cfg.S3Of(settings)
	if err != nil {
		return nil, err
	}
	return blob.NewS3(blob.S3Config{Endpoint: s3.Endpoint, Region: s3.Region,
		AccessKey: s3.AccessKey, SecretKey: s3.SecretKey, SessionToken: s3.SessionToken,
		Unconditional: bool(settings.Unconditional)}, settings.Name, limit)
}

func (c *core) close() { _, _ = c.db.Close(), c.app.Close() }

// Migrate brings the schema up to date and returns how many migrations that took.
func Migrate(ctx context.Context, cfg config.Config) (int, error) {
	db, err := store.Open(cfg.Database.URL, 3)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	return db.Migrate(ctx)
}

// Connect fails at once if NATS is down. The connection then outlasts any outage.
func Connect(cfg config.NATS) (*nats.Conn, error) { return stream.Connect(cfg) }

// EnsureStreams creates what is missing for events to be stored.
func EnsureStreams(ctx context.Context, js jetstream.JetStream, cfg config.NATS) error {
	return stream.Ensure(ctx, js, cfg)
}
