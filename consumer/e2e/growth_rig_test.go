package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/procfs"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
)

// rig is the real program on servers of its own, so that their CPU time is one benchmark's alone. It needs Linux.
type rig struct {
	b       *testing.B
	program string
	cfg     config.Config
	bucket  *stacktest.TestBucket
	// db has one connection, whose work in Postgres is not counted.
	db     *sqlx.DB
	js     jetstream.JetStream
	reaper *exec.Cmd
	// spentBefore is the CPU time that setting up took.
	spentBefore float64
	// bystander is how long another tenant's deletion took during the load.
	bystander time.Duration
}

// rigPatience is how long a benchmark waits for one condition.
const rigPatience = 5 * time.Minute

func newRig(b *testing.B, program string) *rig {
	r := &rig{b: b, program: program, cfg: config.Default(), bucket: stacktest.Bucket(b)}
	r.cfg.NATS.URL = stacktest.NATS(b).URL()
	r.cfg.Database.URL = stacktest.OwnPostgres(b).URL("postgres")
	r.cfg.HTTP.Listen = "127.0.0.1:0"
	r.cfg.S3.Endpoint = r.bucket.Endpoint
	r.cfg.S3.AccessKey = r.bucket.AccessKey
	r.cfg.S3.SecretKey = r.bucket.SecretKey
	r.cfg.Buckets = []config.Bucket{{Name: r.bucket.Name, Provider: "s3", Namespace: "{tenant}/", Versions: "keep"}}
	r.cfg.Retention.Grace = 0
	r.cfg.Retention.TranscodeSafety = 0
	r.cfg.Retention.AllowShort = true
	r.bucket.Put("bystander/key")

	r.db = sqlx.MustOpen("postgres", r.cfg.Database.URL)
	r.db.SetMaxOpenConns(1)
	b.Cleanup(func() { _ = r.db.Close() })
	_, err := consumer.Migrate(b.Context(), r.cfg)
	r.must(err)
	nc, err := consumer.Connect(r.cfg.NATS)
	r.must(err)
	b.Cleanup(nc.Close)
	r.js, err = jetstream.New(nc)
	r.must(err)
	r.must(consumer.EnsureStreams(b.Context(), r.js, r.cfg.NATS))
	return r
}

func (r *rig) must(err error) {
	r.b.Helper()
	if err != nil {
		r.b.Fatal(err)
	}
}

// start runs the program. What was published before is its backlog.
func (r *rig) start() {
	dir := r.b.TempDir()
	settings := filepath.Join(dir, "reaper.yaml")
	r.must(r.cfg.Save(settings))
	log, err := os.Create(filepath.Join(dir, "log"))
	r.must(err)
	defer log.Close()
	r.reaper = exec.Command(r.program, "run", "--config", settings)
	r.reaper.Stderr = log
	r.must(r.reaper.Start())
	r.b.Cleanup(func() {
		_ = r.reaper.Process.Kill()
		_ = r.reaper.Wait() // It was killed.
		if text, _ := os.ReadFile(log.Name()); r.b.Failed() {
			r.b.Logf("its log ends: %s", text[max(0, len(text)-2000):])
		}
	})
	r.countFromHere()
}

func (r *rig) countFromHere() { r.spentBefore = r.cpuSeconds() }

// publish stores n events, given the fields of each as for world.publish.
func (r *rig) publish(n int, subject string, fields func(i int) string) {
	for i := range n {
		_, err := r.js.Publish(r.b.Context(), subject, body("%s", fields(i)))
		r.must(err)
	}
}

// withNumber puts each event's number where the format has %[1]d.
func withNumber(format string) func(int) string {
	return func(i int) string { return fmt.Sprintf(format, i) }
}

// await waits until a query counts at least n.
func (r *rig) await(n int, query string) {
	r.b.Helper()
	deadline := time.Now().Add(rigPatience)
	for {
		var got int
		r.must(r.db.Get(&got, query))
		if got >= n {
			return
		}
		if time.Now().After(deadline) || r.stat(r.reaper.Process.Pid).State == "Z" {
			r.b.Fatalf("%s got to %d of %d", query, got, n)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (r *rig) awaitAudit(n int, action string) {
	r.b.Helper()
	r.await(n, `SELECT count(*) FROM reaper.audit WHERE tenant_id <> 'bystander' AND action = '`+action+`'`)
}

// deleteBystander fails the benchmark unless another tenant's deletion gets through.
func (r *rig) deleteBystander() {
	began := time.Now()
	r.publish(1, "file.deleted",
		withNumber(`"tenant_id":"bystander","file_id":%[1]d,"key":"bystander/key","created_at":"2021-01-01T00:00:00Z"`))
	r.await(1, `SELECT count(*) FROM reaper.file_status WHERE tenant_id = 'bystander' AND status = 'purged'`)
	r.bystander = time.Since(began)
	if r.bucket.Has("bystander/key") {
		r.b.Fatal("the other tenant's object is still there")
	}
}

func (r *rig) process(pid int) procfs.Proc {
	p, err := procfs.NewProc(pid)
	r.must(err)
	return p
}

func (r *rig) stat(pid int) procfs.ProcStat {
	stat, err := r.process(pid).Stat()
	r.must(err)
	return stat
}

// cpuSeconds is what Reaper and Postgres have used so far.
func (r *rig) cpuSeconds() float64 {
	var own int
	r.must(r.db.Get(&own, `SELECT pg_backend_pid()`))
	server := r.stat(r.stat(own).PPID)
	// The server's own time, and that of its children that have ended.
	server.UTime += uint(server.CUTime + server.CSTime)
	total := server.CPUTime() + r.stat(r.reaper.Process.Pid).CPUTime()
	all, err := procfs.AllProcs()
	r.must(err)
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.PPID == server.PID && stat.PID != own {
			total += stat.CPUTime()
		}
	}
	return total
}

func (r *rig) peakMegabytes() float64 {
	status, err := r.process(r.reaper.Process.Pid).NewStatus()
	r.must(err)
	return float64(status.VmHWM) / 1e6
}
