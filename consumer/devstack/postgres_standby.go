package devstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// StartStandby copies the cluster into dir and starts a streaming replica of it,
// which applies each commit only after lag.
func (p *Postgres) StartStandby(ctx context.Context, dir string, lag time.Duration) (*Postgres, error) {
	standby, err := p.companion(dir)
	if err == nil {
		err = standby.copyFrom(ctx, p, lag)
	}
	if err != nil {
		return nil, fmt.Errorf("set up a standby in %s: %w", dir, err)
	}
	if err := standby.Start(ctx); err != nil {
		return nil, err
	}
	return standby, nil
}

// companion prepares dir and a port for another server, with this one's account and password.
func (p *Postgres) companion(dir string) (_ *Postgres, err error) {
	c := &Postgres{bin: p.bin, noFsync: p.noFsync, password: p.password, account: p.account}
	if c.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if c.port, err = choosePort(0); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.clusterDir(), 0o700); err != nil {
		return nil, err
	}
	return c, c.handOver(c.clusterDir())
}

// save writes a file that only the server's account can read.
func (p *Postgres) save(name, text string) error {
	path := filepath.Join(p.clusterDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return err
	}
	return p.handOver(path)
}

func (p *Postgres) copyFrom(ctx context.Context, primary *Postgres, lag time.Duration) error {
	if err := p.save("passfile", "*:*:*:*:"+p.password); err != nil {
		return err
	}
	source := fmt.Sprintf("host=%s port=%d user=%s", loopback, primary.port, superuser)
	slot := "standby" + strconv.Itoa(p.port)
	backup, err := p.spawn(p.Program("pg_basebackup"), func(cluster string) []string {
		return []string{
			"--pgdata", filepath.Join(cluster, "data"), "--checkpoint", "fast", "--no-sync", "--create-slot", "--slot",
			slot,
			"--dbname", fmt.Sprintf("%s passfile='%s'", source, filepath.Join(cluster, "passfile")),
		}
	})
	if err == nil {
		err = backup.wait(ctx)
	}
	if err != nil {
		return fmt.Errorf("pg_basebackup: %w", err)
	}
	settings := fmt.Sprintf("primary_conninfo = '%s password=%s'\n"+
		"primary_slot_name = %s\nrecovery_min_apply_delay = %d\n",
		source, p.password, slot, lag.Milliseconds())
	return errors.Join(p.save("data/postgresql.auto.conf", settings), p.save("data/standby.signal", ""))
}
