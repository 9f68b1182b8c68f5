// Package demo runs Reaper on a private stack, and plays a short story on it.
//
// It is the service's own. It acts as the application, so besides any layer it
// may use minio-go, and SQL on the public views.
package demo

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/consumer/internal/config"
)

// bucket is the one that a stack has when the settings name none.
const bucket = "media"

// Ports says where a stack's servers listen. Zero is any free port.
type Ports struct{ Postgres, NATS, S3 uint16 }

// Stack is Postgres, NATS and an imitation of S3, on loopback.
type Stack struct {
	// Config is the given settings, with every connection turned to this stack.
	Config config.Config

	s3    *devstack.S3
	stops []func()
}

// StartStack starts the servers with their data in dir, and creates the buckets.
func StartStack(ctx context.Context, dir string, ports Ports, cfg config.Config) (*Stack, error) {
	s := &Stack{Config: cfg}
	if err := s.start(ctx, dir, ports); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Stack) start(ctx context.Context, dir string, ports Ports) (err error) {
	// Storage goes first: its lock turns a second process away before that touches any data.
	if s.s3, err = devstack.StartFakeS3(filepath.Join(dir, "s3"), devstack.FakeS3Port(int(ports.S3))); err != nil {
		return err
	}
	s.stops = append(s.stops, s.s3.Stop)
	port := devstack.PostgresPort(int(ports.Postgres))
	postgres, err := devstack.StartPostgres(ctx, filepath.Join(dir, "postgres"), port)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, postgres.Stop)
	nats, err := devstack.StartNATS(filepath.Join(dir, "nats"), devstack.NATSPort(int(ports.NATS)))
	if err != nil {
		return err
	}
	s.stops = append(s.stops, nats.Stop)

	// Whole sections are replaced, so that nothing meant for a real deployment is reached or sent.
	c := &s.Config
	c.NATS = config.NATS{URL: nats.URL(), Replicas: 1, SubjectPrefix: c.NATS.SubjectPrefix, MaxAge: c.NATS.MaxAge}
	c.Database = config.Database{URL: postgres.URL("postgres"), ReferencesTimeout: c.Database.ReferencesTimeout}
	c.S3 = config.S3{Endpoint: s.s3.Endpoint, Region: devstack.Region, AccessKey: s.s3.AccessKey,
		SecretKey: s.s3.SecretKey}
	c.Buckets = slices.Clone(c.Buckets)
	if len(c.Buckets) == 0 {
		c.Buckets = []config.Bucket{config.DefaultBucket(bucket)}
	}
	for i, b := range c.Buckets {
		c.Buckets[i].Provider = "s3"
		c.Buckets[i].S3 = config.BucketS3{}
		c.Buckets[i].CDN = config.CDN{}
		if err := s.s3.CreateBucket(ctx, b.Name); err != nil {
			return err
		}
	}
	return nil
}

// Stop ends the servers and keeps their data.
func (s *Stack) Stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
}
