// Package stacktest gives a test its own database, JetStream server and
// bucket, on real servers, in one line each. It is the service's own, and
// imports only devstack.
//
// A package that uses it declares
//
//	func TestMain(m *testing.M) { stacktest.Main(m) }
//
// A server that cannot start fails the test; nothing is skipped.
// setups.go has the variables that put other servers under the same tests.
package stacktest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reaper/reaper/consumer/devstack"
)

var (
	root   string // holds every server's data; set by Main
	serial atomic.Int64

	sharedPostgres shared[*devstack.Postgres]
	sharedMinIO    shared[*devstack.S3]
)

// shared is a server for the whole test binary, started on first use.
type shared[S any] struct {
	once    sync.Once
	server  S
	err     error
	started bool
}

func (s *shared[S]) get(t testing.TB, start func(ctx context.Context, dir string) (S, error)) S {
	t.Helper()
	dir := newDir(t)
	s.once.Do(func() {
		s.server, s.err = start(context.Background(), dir)
		s.started = s.err == nil
	})
	if s.err != nil {
		t.Fatal(s.err)
	}
	return s.server
}

// Main runs the tests, then stops the shared servers and removes their data.
// It returns, and the test binary exits with the tests' result.
func Main(m *testing.M) {
	dir, err := newScratch()
	if err != nil {
		fmt.Fprintln(os.Stderr, "stacktest: make a directory for the servers:", err)
		os.Exit(1)
	}
	root = dir.Name()
	m.Run()
	if sharedPooler.started {
		sharedPooler.server.Stop()
	}
	if sharedStandby.started {
		sharedStandby.server.Crash()
	}
	if sharedPostgres.started {
		sharedPostgres.server.Crash() // no checkpoint for data about to be removed
	}
	if sharedMinIO.started {
		sharedMinIO.server.Stop()
	}
	defer dir.Close()
	if err := os.RemoveAll(root); err != nil {
		fmt.Fprintln(os.Stderr, "stacktest: remove the servers' data:", err)
	}
}

// newName is unique in this test binary, and valid for a database or a bucket.
func newName() string { return fmt.Sprintf("test%d", serial.Add(1)) }

// newDir names a directory that does not exist yet.
func newDir(t testing.TB) string {
	t.Helper()
	if root == "" {
		t.Fatal("stacktest is not set up; add to this package: func TestMain(m *testing.M) { stacktest.Main(m) }")
	}
	return filepath.Join(root, newName())
}

// testDir is a newDir that is removed when the test ends.
func testDir(t testing.TB) string {
	t.Helper()
	dir := newDir(t)
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

func startPostgres(ctx context.Context, dir string) (*devstack.Postgres, error) {
	return devstack.StartPostgres(ctx, dir, devstack.PostgresNoFsync())
}

// Database returns the URL of a new, empty database on the shared server. It
// is dropped when the test ends.
func Database(t testing.TB) string {
	t.Helper()
	postgres := sharedPostgres.get(t, startPostgres)
	name := newName()
	if err := postgres.CreateDatabase(t.Context(), name); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := postgres.DropDatabase(context.Background(), name); err != nil {
			t.Error(err)
		}
	})
	return reach(t, postgres, name)
}

// OwnPostgres returns a server that the test may stop, crash and start. Its
// database "postgres" is empty.
func OwnPostgres(t testing.TB) *devstack.Postgres {
	t.Helper()
	postgres, err := startPostgres(t.Context(), testDir(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(postgres.Crash)
	return postgres
}

// NATS returns a JetStream server that the test may stop and start.
func NATS(t testing.TB, options ...devstack.NATSOption) *devstack.NATS {
	t.Helper()
	server, err := startNATS(testDir(t), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}
