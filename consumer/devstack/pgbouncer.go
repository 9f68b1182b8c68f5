package devstack

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
)

// PgBouncer is a pooler in transaction mode. It is as hard on session state as it can be:
// it takes server connections in turn, and resets each after every transaction.
type PgBouncer struct {
	front *Postgres // its folder, port and process
}

const pgBouncerSettings = `[databases]
* = host=%[1]s port=%[2]d

[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]d
unix_socket_dir =
auth_type = plain
auth_file = %[4]s
pool_mode = transaction
default_pool_size = 10
max_client_conn = 800
server_round_robin = 1
server_reset_query = DISCARD ALL
server_reset_query_always = 1
`

// StartPgBouncer starts a pooler for every database of the cluster, with its files in dir.
func (p *Postgres) StartPgBouncer(ctx context.Context, dir string) (*PgBouncer, error) {
	front, err := p.companion(dir)
	if err == nil {
		err = front.runPgBouncer(ctx, p.port)
	}
	if err != nil {
		return nil, fmt.Errorf("start PgBouncer in %s: %w", dir, err)
	}
	return &PgBouncer{front}, nil
}

func (p *Postgres) runPgBouncer(ctx context.Context, serverPort int) error {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		// Debian puts it where an ordinary user's PATH does not reach.
		program = "/usr/sbin/pgbouncer"
		if !isProgram(program) {
			return errors.New("pgbouncer is not on the PATH; install it, or run scripts/conformance.sh, which does")
		}
	}
	var saveErr error
	p.server, err = p.spawn(program, func(cluster string) []string {
		settings := fmt.Sprintf(pgBouncerSettings, loopback, serverPort, p.port, filepath.Join(cluster, "users"))
		saveErr = errors.Join(p.save("pgbouncer.ini", settings),
			p.save("users", fmt.Sprintf("%q %q\n", superuser, p.password)))
		return []string{filepath.Join(cluster, "pgbouncer.ini")}
	})
	if err := errors.Join(saveErr, err); err != nil {
		p.Crash()
		return err
	}
	return p.server.waitReady(ctx, func(ctx context.Context) error { return p.exec(ctx, "SELECT 1") })
}

// URL is the superuser's connection string for database db, through the pooler.
func (b *PgBouncer) URL(db string) string { return b.front.URL(db) }

// Stop ends the pooler at once.
func (b *PgBouncer) Stop() { b.front.server.stop(syscall.SIGKILL) }
