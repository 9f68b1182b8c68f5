package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/reaper/reaper/consumer/internal/config"
)

// buildReleased returns the folder that holds the released commit's program and source.
var buildReleased = sync.OnceValues(func() (string, error) {
	script := exec.Command("../../scripts/released.sh")
	// Built like this test, the program shares its compiled dependencies.
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		script.Args = append(script.Args, "-race")
	}
	var complaints bytes.Buffer
	script.Stderr = &complaints
	folder, err := script.Output()
	if err != nil {
		return "", fmt.Errorf("scripts/released.sh: %w\n%s", err, &complaints)
	}
	return strings.TrimSpace(string(folder)), nil
})

// releasedPath names the program "reaper", or a file of the released commit
// such as "source/deploy/permissions/nats.conf".
func (w *world) releasedPath(name string) string {
	w.t.Helper()
	folder, err := buildReleased()
	w.must(err)
	return filepath.Join(folder, name)
}

// released is one running `reaper run` of the released commit.
type released struct {
	w       *world
	cmd     *exec.Cmd
	address atomic.Pointer[string] // of its HTTP server, once it has logged that
	ended   chan struct{}
	exit    error // valid once ended is closed
	// refusals is the lines of its log that tell of an error from Postgres.
	refusals atomic.Pointer[string]
}

// startReleased runs the released program on the world's servers, and waits until it is ready.
// It can run beside today's service, and is killed when the test ends.
func (w *world) startReleased() *released {
	w.t.Helper()
	r := &released{w: w, cmd: w.releasedCommand("run"), ended: make(chan struct{})}
	r.refusals.Store(new(""))
	// Should the test binary die, this pipe breaks, and the program ends at its next line of log.
	log, err := r.cmd.StderrPipe()
	w.must(err)
	w.must(r.cmd.Start())
	go func() {
		r.follow(log)
		r.exit = r.cmd.Wait()
		close(r.ended)
	}()
	w.t.Cleanup(r.kill)
	w.await("the released service is ready", r.ready)
	return r
}

// follow copies the program's log to the test's, until the program ends.
func (r *released) follow(log io.Reader) {
	lines := bufio.NewReader(log)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		r.w.t.Logf("released: %s", bytes.TrimSpace(line))
		if bytes.Contains(line, []byte(`"error":"pq: `)) {
			r.refusals.Store(new(*r.refusals.Load() + string(line)))
		}
		var entry struct{ Listen string }
		if json.Unmarshal(line, &entry) == nil && entry.Listen != "" {
			r.address.Store(&entry.Listen)
		}
	}
}

// awaitRefusal waits until the program logs an error from Postgres, in a line that has the text.
func (r *released) awaitRefusal(text string) {
	r.w.t.Helper()
	r.w.await("Postgres refuses the released program: "+text, func() bool {
		return strings.Contains(*r.refusals.Load(), text)
	})
}

func (r *released) ready() bool {
	select {
	case <-r.ended:
		r.w.t.Fatalf("the released service ended: %v", r.exit)
	default:
	}
	address := r.address.Load()
	if address == nil {
		return false
	}
	client := http.Client{Timeout: 5 * time.Second}
	response, err := client.Get("http://" + *address + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// stop lets the service drain, and fails the test unless it then exits cleanly.
func (r *released) stop() {
	r.w.t.Helper()
	r.w.must(r.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-r.ended:
		r.w.must(r.exit)
	case <-time.After(time.Minute):
		r.w.t.Fatal("the released service did not drain within a minute")
	}
}

// kill ends the service at once, so that its leases and unacked messages stay behind.
func (r *released) kill() {
	_ = r.cmd.Process.Kill() // fails only if it has ended
	<-r.ended
}

// releasedCommand is a command of the released program, with the world's settings.
// They are named one by one, because the release refuses a file with a setting that came later.
func (w *world) releasedCommand(args ...string) *exec.Cmd {
	w.t.Helper()
	cfg := w.cfg
	cmd := exec.Command(w.releasedPath("reaper"), args...)
	cmd.Env = []string{
		// A race in the release is past mending, and fails no test.
		"GORACE=exitcode=0 atexit_sleep_ms=0",
		"REAPER_CONFIG=" + w.releasedBucketsFile(cfg.Buckets),
		"REAPER_HTTP_LISTEN=127.0.0.1:0",
		"REAPER_LOG_FORMAT=json",
	}
	for name, value := range map[string]string{
		"NATS_URL":                     cfg.NATS.URL,
		"NATS_SUBJECT_PREFIX":          cfg.NATS.SubjectPrefix,
		"NATS_USER":                    cfg.NATS.User,
		"NATS_PASSWORD":                cfg.NATS.Password,
		"DATABASE_URL":                 cfg.Database.URL,
		"S3_ENDPOINT":                  cfg.S3.Endpoint,
		"S3_ACCESS_KEY":                cfg.S3.AccessKey,
		"S3_SECRET_KEY":                cfg.S3.SecretKey,
		"S3_SESSION_TOKEN":             cfg.S3.SessionToken,
		"RETENTION_GRACE":              cfg.Retention.Grace.String(),
		"RETENTION_MIN_GRACE":          cfg.Retention.MinGrace.String(),
		"RETENTION_UPLOAD_SAFETY":      cfg.Retention.UploadSafety.String(),
		"RETENTION_TRANSCODE_SAFETY":   cfg.Retention.TranscodeSafety.String(),
		"RETENTION_ORPHAN_AGE":         cfg.Retention.OrphanAge.String(),
		"RETENTION_BACKUP":             cfg.Retention.Backup.String(),
		"RETENTION_ALLOW_SHORT":        fmt.Sprint(cfg.Retention.AllowShort),
		"PURGE_ENABLED":                fmt.Sprint(cfg.Purge.Enabled),
		"PURGE_LEASE":                  cfg.Purge.Lease.String(),
		"PURGE_CONCURRENCY":            fmt.Sprint(cmp.Or(cfg.Purge.Concurrency, 8)),
		"PURGE_MAX_OBJECTS_PER_SECOND": fmt.Sprint(cfg.Purge.MaxObjectsPerSecond),
		"PURGE_MAX_FILES_PER_HOUR":     fmt.Sprint(cfg.Purge.MaxFilesPerHour),
		"PURGE_MAX_PREFIX_OBJECTS":     fmt.Sprint(cfg.Purge.MaxPrefixObjects),
	} {
		if value != "" {
			cmd.Env = append(cmd.Env, "REAPER_"+name+"="+value)
		}
	}
	return cmd
}

// releasedBucketsFile writes the settings that only a file can hold, as JSON, which is YAML too.
func (w *world) releasedBucketsFile(buckets []config.Bucket) (path string) {
	w.t.Helper()
	type bucket struct {
		Name       string   `json:"name"`
		Namespace  string   `json:"namespace"`
		UniqueKeys bool     `json:"unique_keys"`
		AnyPrefix  bool     `json:"any_prefix"`
		Versions   string   `json:"versions,omitempty"`
		References []string `json:"references,omitempty"`
	}
	var file struct {
		Buckets []bucket `json:"buckets"`
	}
	for _, b := range buckets {
		entry := bucket{b.Name, b.Namespace, b.UniqueKeys, b.AnyPrefix, b.Versions, b.References}
		file.Buckets = append(file.Buckets, entry)
	}
	text, err := json.Marshal(file)
	w.must(err)
	path = filepath.Join(w.t.TempDir(), "reaper.yaml")
	w.must(os.WriteFile(path, text, 0o600))
	return path
}
