package devstack

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/lib/pq"
)

const (
	superuser         = "postgres"
	fastShutdown      = syscall.SIGINT
	immediateShutdown = syscall.SIGQUIT
)

// Postgres is a private cluster.
type Postgres struct {
	dir      string
	bin      string
	port     int
	noFsync  bool
	password string
	account  *syscall.Credential
	server   *process
}

// PostgresOption changes how StartPostgres runs the server.
type PostgresOption func(*Postgres)

// PostgresPort listens on port in place of a free one.
func PostgresPort(port int) PostgresOption {
	return func(p *Postgres) { p.port = port }
}

// PostgresNoFsync trades safety in a power failure for speed. Commits still
// survive Crash.
func PostgresNoFsync() PostgresOption {
	return func(p *Postgres) { p.noFsync = true }
}

// StartPostgres starts the cluster kept in dir, creating it if there is none.
// The database "postgres" always exists.
func StartPostgres(ctx context.Context, dir string, options ...PostgresOption) (*Postgres, error) {
	p := &Postgres{}
	for _, option := range options {
		option(p)
	}
	if err := p.prepare(ctx, dir); err != nil {
		return nil, fmt.Errorf("set up Postgres in %s: %w", dir, err)
	}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// clusterDir is the only directory that the server's account owns.
func (p *Postgres) clusterDir() string { return filepath.Join(p.dir, "cluster") }

func (p *Postgres) prepare(ctx context.Context, dir string) (err error) {
	if p.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if p.bin, err = findPostgres(); err != nil {
		return err
	}
	if p.account, err = postgresAccount(); err != nil {
		return err
	}
	_, err = os.Stat(filepath.Join(p.clusterDir(), "data"))
	if errors.Is(err, fs.ErrNotExist) {
		err = p.initialize(ctx)
	}
	if err != nil {
		return err
	}
	password, err := os.ReadFile(filepath.Join(p.clusterDir(), "password"))
	if err != nil {
		return err
	}
	p.password = string(password)
	p.port, err = choosePort(p.port)
	return err
}

// initialize builds the data directory under another name and renames it, so
// that an interrupted start leaves nothing to be mistaken for a cluster.
func (p *Postgres) initialize(ctx context.Context) error {
	cluster := p.clusterDir()
	if err := os.MkdirAll(p.dir, 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(cluster, 0o700); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(cluster, "new")); err != nil {
		return err
	}
	// A superuser can run programs, and every local user can reach the port.
	passwordFile := filepath.Join(cluster, "password")
	if err := os.WriteFile(passwordFile, []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	if err := errors.Join(p.handOver(passwordFile), p.handOver(cluster)); err != nil {
		return err
	}
	initdb, err := p.spawn(p.Program("initdb"), func(cluster string) []string {
		args := []string{
			"--pgdata", filepath.Join(cluster, "new"), "--pwfile", filepath.Join(cluster, "password"),
			"--username", superuser, "--auth", "password", "--encoding", "UTF8", "--no-locale",
		}
		if p.noFsync {
			args = append(args, "--no-sync")
		}
		return args
	})
	if err == nil {
		err = initdb.wait(ctx)
	}
	if err != nil {
		return fmt.Errorf("initdb: %w", err)
	}
	return os.Rename(filepath.Join(cluster, "new"), filepath.Join(cluster, "data"))
}

// Start brings a stopped server back on the same port, with its data. It
// returns once the server answers queries.
func (p *Postgres) Start(ctx context.Context) error {
	if p.server.running() {
		return nil
	}
	var err error
	p.server, err = p.spawn(p.Program("postgres"), func(cluster string) []string {
		return []string{
			"-D", filepath.Join(cluster, "data"), "-h", loopback, "-p", strconv.Itoa(p.port),
			"-c", "unix_socket_directories=",
			"-c", "max_connections=300",
			"-c", "logging_collector=off",
			"-c", "fsync=" + strconv.FormatBool(!p.noFsync),
		}
	})
	if err == nil {
		err = p.server.waitReady(ctx, func(ctx context.Context) error { return p.exec(ctx, "SELECT 1") })
	}
	if err != nil {
		return fmt.Errorf("start Postgres in %s: %w", p.dir, err)
	}
	return nil
}

// Stop ends every session and shuts the server down cleanly. Stopping a
// stopped server does nothing.
func (p *Postgres) Stop() { p.server.stop(fastShutdown) }

// Crash ends the server without a checkpoint, so the next Start recovers from
// the write-ahead log.
func (p *Postgres) Crash() { p.server.stop(immediateShutdown) }

// URL is the superuser's connection string for database db, with the
// cluster's password.
func (p *Postgres) URL(db string) string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(superuser, p.password),
		Host:     address(p.port),
		Path:     "/" + db,
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

// Program is the path of a program of the server's version, such as pg_dump.
func (p *Postgres) Program(name string) string { return filepath.Join(p.bin, name) }

// CreateDatabase creates an empty database, unless it exists.
func (p *Postgres) CreateDatabase(ctx context.Context, name string) error {
	err := p.exec(ctx, "CREATE DATABASE "+pq.QuoteIdentifier(name))
	var refusal *pq.Error
	if err == nil || errors.As(err, &refusal) && refusal.Code.Name() == "duplicate_database" {
		return nil
	}
	return fmt.Errorf("create database %q: %w", name, err)
}

// DropDatabase removes a database and ends the sessions that use it.
func (p *Postgres) DropDatabase(ctx context.Context, name string) error {
	if err := p.exec(ctx, "DROP DATABASE IF EXISTS "+pq.QuoteIdentifier(name)+" WITH (FORCE)"); err != nil {
		return fmt.Errorf("drop database %q: %w", name, err)
	}
	return nil
}

func (p *Postgres) exec(ctx context.Context, statement string) error {
	db, err := sql.Open("postgres", p.URL("postgres"))
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statement)
	return err
}
