package cli

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
)

func freeNATSURL(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return "nats://" + listener.Addr().String()
}

// registerUntilKilled publishes registrations, kills p in their midst, and returns the ids that were acked.
func registerUntilKilled(t *testing.T, url, token string, p process) (acked []string) {
	t.Helper()
	nc, err := nats.Connect(url, nats.Token(token), nats.NoReconnect())
	must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	must(t, err)
	var killing sync.WaitGroup
	defer killing.Wait()
	for i := 0; ; i++ {
		if i == 100 {
			killing.Go(func() { _ = p.cmd.Process.Kill() })
		}
		event := fmt.Appendf(nil, `{"tenant_id":"t1","file_id":"%[1]d","key":"t1/%[1]d"}`, i)
		if _, err := js.Publish(t.Context(), "file.created", event); err != nil {
			if i < 100 {
				t.Fatal(err)
			}
			return acked
		}
		acked = append(acked, fmt.Sprint(i))
	}
}

func TestEmbeddedJetStreamOutlivesAKillAndMovesToAServer(t *testing.T) {
	t.Parallel()
	const token = "hush-hush"
	moved, bucket, _ := services(t)
	database, url := stacktest.Database(t), freeNATSURL(t)
	moved = append(moved, "REAPER_DATABASE_URL="+database)
	sh := append(shell{}, moved...)
	sh = append(sh, "REAPER_NATS_URL="+url, "REAPER_NATS_EMBEDDED_DIR="+t.TempDir(), "REAPER_NATS_TOKEN="+token)
	db := sqlx.MustOpen("postgres", database)
	defer db.Close()

	p := sh.start(t, "run", "--log.level", "debug")
	sh.awaitReady(t, p)
	sh.run(t, "", "run --nats.url "+freeNATSURL(t)).expect(t, exitUsage, "another reaper runs on this folder")
	sh.run(t, "", "run --nats.embedded_dir "+t.TempDir()).expect(t, exitFailed, "address already in use")
	if nc, err := nats.Connect(url); err == nil {
		nc.Close()
		t.Error("a client without the token got in")
	}
	bucket.Put("t1/first", "t1/1")
	sh.run(t, `{"tenant_id":"t1","file_id":"first","key":"t1/first","grace":"0s"}`, "publish file.deleted").expect(t, 0)
	stacktest.Eventually(t, "the purge", func() bool { return !bucket.Has("t1/first") })
	acked := registerUntilKilled(t, url, token, p)
	if o := p.wait(); strings.Contains(o.stderr, token) {
		t.Errorf("the log shows the token: %s", o.stderr)
	}

	p = sh.start(t, "run")
	sh.awaitReady(t, p)
	// What the killed process had fetched is delivered again only after a while.
	sh.run(t, "", "replay --since 1h").expect(t, 0)
	var known int
	must(t, db.Get(&known, `SELECT count(*) FROM reaper.file_status WHERE file_id = ANY($1)`, pq.StringArray(acked)))
	if known != len(acked) {
		t.Fatalf("%d of %d acked events outlived the kill", known, len(acked))
	}
	p.stop(t)

	p = moved.start(t, "run")
	moved.awaitReady(t, p)
	stacktest.Eventually(t, "the gap", func() bool {
		return strings.Contains(moved.run(t, "", "status").stdout, "Nothing is purged")
	})
	moved.run(t, "", "resume").expect(t, 0)
	moved.run(t, `{"tenant_id":"t1","file_id":"1","grace":"0s"}`, "publish file.deleted").expect(t, 0)
	stacktest.Eventually(t, "a purge after the move", func() bool { return !bucket.Has("t1/1") })
}

func TestEmbeddedJetStreamListensBeyondLoopbackOnlyWithCredentials(t *testing.T) {
	t.Parallel()
	sh := shell{"REAPER_NATS_EMBEDDED_DIR=" + t.TempDir(), "REAPER_BUCKETS=media"}
	const refusal = "would let anyone"
	for settings, refused := range map[string]bool{
		"--nats.url nats://0.0.0.0:4222":                true,
		"--nats.url nats://0.0.0.0:4222 --nats.user me": true,
		"--nats.url nats://0.0.0.0:4222 --nats.token t": false,
		"--nats.url localhost":                          false,
		"--nats.url nats://[::1]:4222":                  false,
	} {
		// No database is named, so each stops at its settings.
		o := sh.run(t, "", "run "+settings).expect(t, exitUsage, "database.url")
		if strings.Contains(o.stderr, refusal) != refused {
			t.Errorf("%s: %s", settings, o.stderr)
		}
	}
}

func TestAProgramThatDoesNotCompileExitsTwo(t *testing.T) {
	t.Parallel()
	path := t.TempDir() + "/reaper.yaml"
	must(t, os.WriteFile(path, []byte("sources:\n  - {subject: prod.files, event: file.deleted, jq: '{file_id: .id'}\n"), 0o600))
	shell{}.run(t, "", "run --config "+path).expect(t, exitUsage, "sources[0].jq", `"prod.files" does not compile`)
}
