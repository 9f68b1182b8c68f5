package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/minio/minio-go/v7"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

// The buckets, which reaper.yaml.tmpl describes. The archive is versioned, and alone in the second store.
const (
	media   = "media"
	watched = "watched"
	archive = "archive"
)

const (
	eventStream = "REAPER_EVENTS"
	lease       = 2 * time.Second
	// defaultGrace is retention.grace. The model application needs the other two to be fractions of it.
	defaultGrace = time.Second
	orphanAge    = defaultGrace / 2
	safety       = defaultGrace / 4
)

// applicationSchema has a table that a references query reads, and one that Reaper watches.
const applicationSchema = `CREATE TABLE files (key text, id text, queried boolean NOT NULL, PRIMARY KEY (key, id));
	CREATE TABLE documents (id text PRIMARY KEY, key text NOT NULL)`

// stack is everything that a run starts. Its own clients bypass the proxies.
type stack struct {
	dir      string
	postgres *devstack.Postgres
	pooler   atomic.Pointer[devstack.PgBouncer]
	// restarting is held while Postgres or its pooler is down.
	restarting sync.Mutex
	nodes      []*devstack.NATS
	// stores are by bucket.
	stores  map[string]*objectStore
	cdn     *edge
	reapers []*reaper

	// current and released are the two programs. upToDate closes once every process runs the current one.
	current, released string
	runsReleased      atomic.Bool
	upToDate          chan struct{}

	traps  traps
	struck tally[fault]
	did    tally[string]

	db       *sqlx.DB
	js       jetstream.JetStream
	operator *handlers.Handlers

	stops []func()
}

type objectStore struct {
	*devstack.S3
	client *minio.Client
	proxy  *storageProxy
}

func (s *stack) stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
}

func (s *stack) start(ctx context.Context, o options) error {
	root, err := moduleRoot(ctx)
	if err != nil {
		return err
	}
	s.traps.struck = &s.struck
	s.upToDate = make(chan struct{})
	s.runsReleased.Store(o.upgrade)
	var building errgroup.Group
	building.Go(func() (err error) {
		s.current, err = build(ctx, root, s.dir, o.plant)
		if err == nil && o.upgrade {
			s.released, err = buildReleased(ctx, root)
		}
		return err
	})
	if err := errors.Join(s.startServers(ctx, root, o), building.Wait()); err != nil {
		return err
	}
	// Processes that create the streams at once can wait 5 s for an answer, so the first starts alone.
	if err := s.addReaper(1); err != nil {
		return err
	}
	err = retry(ctx, 2*time.Minute, s.idle)
	if err != nil {
		return fmt.Errorf("the first process did not set up: %w", err)
	}
	err = errors.Join(s.addReaper(2), s.addReaper(3))
	if err != nil || o.upgrade {
		return err
	}
	return s.finishSetup(ctx)
}

func (s *stack) startServers(ctx context.Context, root string, o options) error {
	if err := s.startPostgres(ctx, o.pgBouncer); err != nil {
		return err
	}
	if err := s.startNATS(); err != nil {
		return err
	}
	s.stores = map[string]*objectStore{}
	for _, buckets := range [][]string{{media, watched}, {archive}} {
		if err := s.startStore(ctx, buckets); err != nil {
			return err
		}
	}
	if err := s.stores[archive].client.EnableVersioning(ctx, archive); err != nil {
		return err
	}
	return s.startCDN(root)
}

func (s *stack) startPostgres(ctx context.Context, pooled bool) (err error) {
	s.postgres, err = devstack.StartPostgres(ctx, filepath.Join(s.dir, "postgres"), devstack.PostgresNoFsync())
	if err != nil {
		return err
	}
	s.stops = append(s.stops, s.postgres.Stop)
	if s.db, err = sqlx.Open("postgres", s.postgres.URL("postgres")); err != nil {
		return err
	}
	const connections = 12
	s.db.SetMaxOpenConns(connections)
	s.db.SetMaxIdleConns(connections)
	s.stops = append(s.stops, func() { _ = s.db.Close() })
	records, err := store.Open(s.postgres.URL("postgres"), 2)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, func() { _ = records.Close() })
	s.operator = handlers.New(records, nil, handlers.Settings{}, nil, zerolog.Nop())
	if _, err := s.db.ExecContext(ctx, applicationSchema); err != nil || !pooled {
		return err
	}
	if err := s.startPooler(ctx); err != nil {
		return err
	}
	s.stops = append(s.stops, func() { s.pooler.Load().Stop() })
	return nil
}

// startPooler kills the pooler that runs, if any, and starts another.
func (s *stack) startPooler(ctx context.Context) error {
	if old := s.pooler.Load(); old != nil {
		old.Stop()
	}
	pooler, err := s.postgres.StartPgBouncer(ctx, filepath.Join(s.dir, "pgbouncer"))
	if err == nil {
		s.pooler.Store(pooler)
	}
	return err
}

func (s *stack) startNATS() (err error) {
	// A client that learnt the servers' own addresses would reconnect around its proxies.
	hidden := func(o *server.Options) { o.Cluster.NoAdvertise = true }
	if s.nodes, err = devstack.StartNATSCluster(filepath.Join(s.dir, "nats"), 3, hidden); err != nil {
		return err
	}
	var urls []string
	for _, node := range s.nodes {
		s.stops = append(s.stops, node.Stop)
		urls = append(urls, node.URL())
	}
	conn, err := nats.Connect(strings.Join(urls, ","),
		nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.ReconnectBufSize(-1))
	if err != nil {
		return err
	}
	s.stops = append(s.stops, conn.Close)
	s.js, err = jetstream.New(conn)
	return err
}

func (s *stack) startStore(ctx context.Context, buckets []string) error {
	server, err := devstack.StartMinIO(ctx, filepath.Join(s.dir, "minio-"+buckets[0]))
	if err != nil {
		return err
	}
	s.stops = append(s.stops, server.Stop)
	client, err := server.Client()
	if err != nil {
		return err
	}
	started := &objectStore{server, client, newStorageProxy(client, &s.traps)}
	s.stops = append(s.stops, started.proxy.server.Close)
	for _, bucket := range buckets {
		s.stores[bucket] = started
		if err := server.CreateBucket(ctx, bucket); err != nil {
			return err
		}
	}
	return nil
}

// versions lists every version and delete marker under a prefix.
func (s *stack) versions(ctx context.Context, bucket, prefix string) (all []minio.ObjectInfo, err error) {
	everything := minio.ListObjectsOptions{Prefix: prefix, Recursive: true, WithVersions: true}
	for version := range s.stores[bucket].client.ListObjects(ctx, bucket, everything) {
		all = append(all, version)
		err = errors.Join(err, version.Err)
	}
	return all, errors.Join(err, ctx.Err())
}
