package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
)

const confinedPassword = "only-for-this-test"

// confined is a world whose settings hold only the rights in deploy/permissions.
// The world's own db, js and bucket are the administrator's.
type confined struct {
	*world
	reaper, app account
	s3          *minio.Client // Reaper's
	refusals    *refusals
	// released takes the files, and the first migration, from the released program.
	released bool
}

type account struct {
	db *sqlx.DB
	js jetstream.JetStream
}

func newConfined(t *testing.T, released bool) *confined {
	t.Parallel()
	c := &confined{world: &world{t: t, cfg: config.Default()}, refusals: &refusals{t: t}, released: released}
	c.cfg.Retention = config.Retention{AllowShort: true, OrphanAge: time.Millisecond}
	c.confineS3()
	c.confineNATS()
	c.confinePostgres()
	return c
}

func (c *confined) permissions(name string) string {
	folder := "../../deploy/permissions/"
	if c.released {
		folder = "testdata/released-permissions/"
	}
	text, err := os.ReadFile(folder + name)
	c.must(err)
	return string(text)
}

// confineS3 makes the policy a session's, which then may do only what it allows.
func (c *confined) confineS3() {
	c.bucket = stacktest.Bucket(c.t, stacktest.Locked)
	var policy bytes.Buffer
	c.must(json.Compact(&policy, []byte(strings.ReplaceAll(c.permissions("s3-policy.json"), ":::media", ":::"+c.bucket.Name))))
	session, err := credentials.NewSTSAssumeRole(c.bucket.Endpoint,
		credentials.STSAssumeRoleOptions{AccessKey: c.bucket.AccessKey, SecretKey: c.bucket.SecretKey, Policy: policy.String()})
	c.must(err)
	keys, err := session.GetWithContext(nil)
	c.must(err)
	c.s3, err = minio.New(c.bucket.Client.EndpointURL().Host, &minio.Options{Creds: session, Region: devstack.Region})
	c.must(err)
	c.cfg.S3.AccessKey, c.cfg.S3.SecretKey, c.cfg.S3.SessionToken = keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken
	c.cfg.S3.Endpoint = stacktest.Proxy(c.t, c.bucket.Endpoint, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(forbiddenWatch{w, func() { c.refusals.add("S3 refused " + r.Method + " " + r.RequestURI) }}, r)
	})
	c.cfg.Buckets = []config.Bucket{config.DefaultBucket(c.bucket.Name)}
	c.cfg.Buckets[0].Versions, c.cfg.Buckets[0].References = "on_request", []string{`SELECT key FROM files WHERE key = ANY($1)`}
}

type forbiddenWatch struct {
	http.ResponseWriter
	forbidden func()
}

func (w forbiddenWatch) WriteHeader(status int) {
	if status == http.StatusForbidden {
		w.forbidden()
	}
	w.ResponseWriter.WriteHeader(status)
}

func (c *confined) confineNATS() {
	options := &server.Options{}
	c.must(options.ProcessConfigString(fmt.Sprintf("NATS_REAPER_PASSWORD: %[1]q\nNATS_APP_PASSWORD: %[1]q\n%s", confinedPassword, c.permissions("nats.conf"))))
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	options.JetStream, options.StoreDir = true, c.t.TempDir()
	options.Users = append(options.Users, &server.User{Username: "admin", Password: confinedPassword})
	s, err := server.NewServer(options)
	c.must(err)
	s.SetLogger(c.refusals, false, false)
	s.Start()
	c.t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	c.await("NATS is ready", func() bool { return s.ReadyForConnections(time.Second) })

	connect := func(user, inbox string) jetstream.JetStream {
		nc, err := nats.Connect(s.ClientURL(), nats.UserInfo(user, confinedPassword), nats.CustomInboxPrefix(inbox),
			nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		c.must(err)
		c.t.Cleanup(nc.Close)
		js, err := jetstream.New(nc)
		c.must(err)
		return js
	}
	c.js, c.reaper.js, c.app.js = connect("admin", "_INBOX"), connect("reaper", "_INBOX"), connect("app", "_INBOX_app")
	c.cfg.NATS.URL, c.cfg.NATS.User, c.cfg.NATS.Password = s.ClientURL(), "reaper", confinedPassword
}

// confinePostgres has a server of its own, because roles belong to the server.
func (c *confined) confinePostgres() {
	postgres := stacktest.OwnPostgres(c.t)
	c.must(postgres.CreateDatabase(c.t.Context(), "app"))
	address, err := url.Parse(postgres.URL("app"))
	c.must(err)
	connect := func(user *url.Userinfo) *sqlx.DB {
		address.User = user
		db := sqlx.MustOpen("postgres", address.String())
		c.t.Cleanup(func() { _ = db.Close() })
		return db
	}
	c.db, c.app.db = connect(address.User), connect(url.UserPassword("app", confinedPassword))
	c.reaper.db = connect(url.UserPassword("reaper", confinedPassword))
	c.cfg.Database.URL = address.String()

	// What every role has by default is taken away, so that the files must grant it.
	c.db.MustExec(`REVOKE ALL ON DATABASE app FROM PUBLIC; REVOKE ALL ON SCHEMA public FROM PUBLIC;
		CREATE ROLE app LOGIN PASSWORD '` + confinedPassword + `'; GRANT CONNECT ON DATABASE app TO app;
		CREATE TABLE files (key text, title text); INSERT INTO files VALUES ('t1/used', 'private')`)
	withExample := regexp.MustCompile(`(?m)^-- +GRANT`).ReplaceAllString(c.permissions("postgres.sql"), "GRANT")
	c.db.MustExec(withExample + `ALTER ROLE reaper PASSWORD '` + confinedPassword + `'`)
	if c.released {
		err = c.releasedCommand("migrate").Run()
	} else {
		_, err = consumer.Migrate(c.t.Context(), c.cfg)
	}
	c.must(err)
	c.db.MustExec(c.permissions("postgres-application.sql"))
}

// refusals is the NATS server's logger, and hears of storage's 403s. Reaper outlasts
// many a refusal by waiting or doing without, so any that is not expected fails the test.
type refusals struct {
	t        *testing.T
	mu       sync.Mutex
	expected bool
}

func (r *refusals) add(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.expected {
		r.t.Error(text)
	}
}

func (r *refusals) expect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.expected = true
}

func (r *refusals) Errorf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); strings.Contains(text, "Violation") {
		r.add(text)
	}
}

func (r *refusals) Fatalf(format string, args ...any) { r.t.Errorf(format, args...) }
func (*refusals) Warnf(string, ...any)                {}
func (*refusals) Noticef(string, ...any)              {}
func (*refusals) Debugf(string, ...any)               {}
func (*refusals) Tracef(string, ...any)               {}
