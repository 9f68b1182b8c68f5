package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/events"
)

// pipeline is one deployment: a database, a JetStream server and, during serve, its processes.
type pipeline struct {
	bench     *bench
	name, dir string
	db        *sql.DB
	nats      *devstack.NATS
	conn      *nats.Conn
	js        jetstream.JetStream
	processes []*process
}

// setup says how a pipeline's processes run.
type setup struct {
	storage     access
	databaseURL string // if not the pipeline's own
	processes   int    // if more than one
	checkWrites bool   // leaves unique_keys off
	released    bool   // runs the released program
	segments    int    // under each file's HLS prefix
	settings    []string
}

func (b *bench) newPipeline(ctx context.Context) (*pipeline, error) {
	p := &pipeline{bench: b, name: b.newName("pipeline")}
	p.dir = filepath.Join(b.root, p.name)
	if err := p.open(ctx); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func (b *bench) withPipeline(ctx context.Context, use func(*pipeline) (sample, error)) (sample, error) {
	p, err := b.newPipeline(ctx)
	if err != nil {
		return sample{}, err
	}
	s, err := use(p)
	return s, errors.Join(err, p.close())
}

func (p *pipeline) open(ctx context.Context) (err error) {
	if err := p.bench.postgres.CreateDatabase(ctx, p.name); err != nil {
		return err
	}
	if p.db, err = sql.Open("postgres", p.bench.postgres.URL(p.name)); err != nil {
		return err
	}
	if p.nats, err = devstack.StartNATS(p.dir); err != nil {
		return err
	}
	if p.conn, err = nats.Connect(p.nats.URL()); err != nil {
		return err
	}
	p.js, err = jetstream.New(p.conn)
	return err
}

func (p *pipeline) close() (err error) {
	if p.conn != nil {
		p.conn.Close()
	}
	if p.nats != nil {
		p.nats.Stop()
	}
	if p.db != nil {
		err = p.db.Close()
	}
	return errors.Join(err, p.bench.postgres.DropDatabase(context.Background(), p.name), os.RemoveAll(p.dir))
}

// serve calls use while the processes run, and adds their peak memory to its sample.
func (p *pipeline) serve(ctx context.Context, how setup, use func() (sample, error)) (s sample, err error) {
	defer func() {
		for _, proc := range p.processes {
			if err != nil || p.bench.verbose {
				proc.showTrouble()
			}
			proc.stop()
			<-proc.done
		}
		p.processes = nil
	}()
	if err := p.startProcesses(ctx, how); err != nil {
		return s, err
	}
	if s, err = use(); err != nil {
		return s, err
	}
	for _, proc := range p.processes {
		peak, err := kilobytes(fmt.Sprintf("/proc/%d/status", proc.cmd.Process.Pid), "VmHWM")
		if err != nil {
			return s, err
		}
		s.peakMB = max(s.peakMB, peak*1024/1e6)
	}
	return s, nil
}

func (p *pipeline) startProcesses(ctx context.Context, how setup) error {
	config := filepath.Join(p.dir, "reaper.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, "buckets: [{name: %s, unique_keys: %t}]\n", bucketName, !how.checkWrites), 0o600); err != nil {
		return err
	}
	if how.databaseURL == "" {
		how.databaseURL = p.bench.postgres.URL(p.name)
	}
	env := append(how.storage.env(), "REAPER_CONFIG="+config, "REAPER_NATS_URL="+p.nats.URL(), "REAPER_DATABASE_URL="+how.databaseURL)
	program := p.bench.reaper
	if how.released {
		program = p.bench.released
	}
	for i := range max(how.processes, 1) {
		logPath := filepath.Join(p.dir, fmt.Sprintf("reaper%d.log", i))
		proc, err := p.bench.startReaper(ctx, program, logPath, env, slices.Concat(p.bench.settings, how.settings))
		if err != nil {
			return err
		}
		p.processes = append(p.processes, proc)
		if err := proc.awaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) publish(ctx context.Context, all []events.Event) error {
	return events.NewPublisher(p.js).PublishAll(ctx, all)
}

// play publishes the events, and returns the time of the last audit row once
// each has one with this action. It polls the count of receipts, which costs
// Postgres nothing, and reads the audit log only when they are all there.
func (p *pipeline) play(ctx context.Context, all []events.Event, action string) (time.Time, error) {
	before, err := p.receipts(ctx, action)
	if err != nil {
		return time.Time{}, err
	}
	start := time.Now()
	if err := p.publish(ctx, all); err != nil {
		return time.Time{}, err
	}
	var last sql.NullTime
	err = await(ctx, fmt.Sprintf("%d of %s", len(all), action), func() (bool, error) {
		receipts, err := p.receipts(ctx, action)
		if err != nil || receipts-before < len(all) {
			return false, err
		}
		var rows int
		err = p.db.QueryRowContext(ctx, `SELECT count(*), max(at) FROM reaper.audit WHERE action = $1 AND at >= $2`, action, start).Scan(&rows, &last)
		if rows > len(all) {
			return false, fmt.Errorf("the audit log has %d", rows)
		}
		return rows == len(all), err
	})
	return last.Time, err
}

// receipts counts those of one type. It fails once a process has ended, so that no wait outlasts one.
func (p *pipeline) receipts(ctx context.Context, action string) (int, error) {
	for _, proc := range p.processes {
		if err := proc.alive(); err != nil {
			return 0, err
		}
	}
	stream, err := p.js.Stream(ctx, "REAPER_DONE")
	if err != nil {
		return 0, err
	}
	subject := events.ReceiptPrefix + action
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subject))
	if err != nil {
		return 0, err
	}
	return int(info.State.Subjects[subject]), nil
}
