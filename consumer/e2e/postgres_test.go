package e2e

import (
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store"
)

// movingAddress is an address that leads to one server or another, as a name does in a failover.
type movingAddress struct {
	host   string
	target atomic.Pointer[string]
	// cut ends the connections made so far.
	cut atomic.Pointer[chan struct{}]
	// made counts the connections to the current target.
	made atomic.Int64
}

func (w *world) movingAddress(target string) *movingAddress {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	a := &movingAddress{host: listener.Addr().String()}
	a.cut.Store(new(make(chan struct{})))
	a.point(target)
	w.t.Cleanup(func() { _ = listener.Close(); a.disconnect() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go a.forward(client)
		}
	}()
	return a
}

func (a *movingAddress) point(target string) { a.target.Store(&target); a.made.Store(0) }
func (a *movingAddress) disconnect()         { close(*a.cut.Swap(new(make(chan struct{})))) }

func (a *movingAddress) forward(client net.Conn) {
	defer client.Close()
	cut := *a.cut.Load()
	server, err := net.Dial("tcp", *a.target.Load())
	if err != nil {
		return
	}
	defer server.Close()
	a.made.Add(1)
	ended := make(chan struct{}, 2)
	go func() { _, _ = io.Copy(server, client); ended <- struct{}{} }()
	go func() { _, _ = io.Copy(client, server); ended <- struct{}{} }()
	select {
	case <-cut:
	case <-ended:
	}
}

func (w *world) hostOf(database string) string {
	u, err := url.Parse(database)
	w.must(err)
	return u.Host
}

func TestALaggingStandbyIsNeverAskedAndKeepsNoConnection(t *testing.T) {
	t.Parallel()
	primary := stacktest.OwnPostgres(t)
	w := worldOn(t, primary.URL("postgres"))
	w.db.MustExec(`CREATE TABLE documents (key text)`)
	standby := stacktest.Standby(t, primary, time.Hour)
	w.db.MustExec(`INSERT INTO documents VALUES ('t1/used')`)
	primaryHost, standbyHost := w.hostOf(primary.URL("postgres")), w.hostOf(standby.URL("postgres"))
	at := func(hosts string) string { return strings.Replace(primary.URL("postgres"), primaryHost, hosts, 1) }
	replica := sqlx.MustOpen("postgres", at(standbyHost))
	defer replica.Close()
	var rows int
	if w.must(replica.Get(&rows, `SELECT count(*) FROM documents`)); rows != 0 {
		t.Fatal("the standby does not lag")
	}

	// To the standby the key looks free, so the purge waits.
	own, references := w.movingAddress(primaryHost), w.movingAddress(standbyHost)
	w.cfg.Database.URL, w.cfg.Database.ReferencesURL = at(own.host), at(references.host)
	w.cfg.Buckets[0].References = []string{`SELECT key FROM documents WHERE key = ANY ($1)`}
	w.cfg.Purge.Lease = 3 * time.Second
	w.start()
	w.deleteNow("t1", "used")
	w.awaitRows("referenced true", `SELECT reason, detail LIKE '%standby%' FROM reaper.cleanups`)
	w.wantKeys("t1/used")
	w.doctor().has("references database/connection error", "standby")

	references.point(primaryHost)
	w.awaitStatus("used", "purged")
	w.wantKept(w.receipt("file.purged", "used"), "t1/used referenced")

	// The address leads to the standby for a while. Its return ends no connection.
	own.point(standbyHost)
	own.disconnect()
	w.await("the service has tried the standby", func() bool { return own.made.Load() >= 5 })
	own.point(primaryHost)
	w.wantPurging("after")
	w.await("no connection is left on the standby", func() bool {
		w.must(replica.Get(&rows, `SELECT count(*) FROM pg_stat_activity WHERE application_name = 'reaper'`))
		return rows == 0
	})

	// Of several hosts, the primary is chosen.
	w.cfg.Database.URL = at(standbyHost+","+primaryHost) + "&channel_binding=prefer&target_session_attrs=standby"
	w.cfg.Database.ReferencesURL = ""
	w.doctor().has("database/connection ok", "accepts writes").has("references database/connection ok", "no standby")
	w.cfg.Database.URL = at(standbyHost + "," + standbyHost)
	if _, err := consumer.Migrate(t.Context(), w.cfg); !errors.Is(err, store.ErrStandby) {
		t.Errorf("a migration on standbys gave %v", err)
	}
}

func TestAnAdministratorWhoIsNoSuperuserGrantsThePermissions(t *testing.T) {
	t.Parallel()
	postgres := stacktest.OwnPostgres(t)
	w := worldOn(t, postgres.URL("postgres"))
	w.db.MustExec(`CREATE ROLE administrator LOGIN CREATEROLE PASSWORD 'secret'; CREATE ROLE app`)
	w.db.MustExec(`CREATE DATABASE app OWNER administrator`)
	as := func(role string) string {
		return "postgres://" + role + ":secret@" + w.hostOf(postgres.URL("app")) + "/app?sslmode=disable"
	}
	administrator := sqlx.MustOpen("postgres", as("administrator"))
	defer administrator.Close()
	run := func(file string) {
		statements, err := os.ReadFile("../../deploy/permissions/" + file)
		w.must(err)
		administrator.MustExec(string(statements))
	}
	run("postgres.sql")
	administrator.MustExec(`ALTER ROLE reaper PASSWORD 'secret'`)
	w.cfg.Database.URL = as("reaper")
	_, err := consumer.Migrate(t.Context(), w.cfg)
	w.must(err)
	run("postgres-application.sql")
	// A GRANT that one may not give only warns.
	var granted bool
	w.must(administrator.Get(&granted, `SELECT has_schema_privilege('app', 'reaper', 'USAGE')
		AND has_table_privilege('app', 'reaper.usage', 'SELECT')`))
	if !granted {
		t.Error("the application was granted nothing")
	}
}

func TestSweepsKeepWhatTheySawApartAndLeaveNothing(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	_, err := consumer.Migrate(ctx, w.cfg)
	w.must(err)
	db, err := store.Open(w.cfg.Database.URL, 2)
	w.must(err)
	defer db.Close()
	w.db.MustExec(`INSERT INTO reaper.sweep_seen VALUES (now() - interval '49h', 8), (now() - interval '47h', 9)`)
	first, err := db.NewSeen(ctx)
	w.must(err)
	second, err := db.NewSeen(ctx)
	w.must(err)
	w.must(first.Add(ctx, []int64{1, 2}))
	w.must(second.Add(ctx, []int64{2, 3}))
	first.Close()
	if lacking, err := second.Lacks(ctx, []int64{1, 2, 3}); err != nil || len(lacking) != 1 || lacking[0] != 1 {
		t.Errorf("the second set lacks %v, %v", lacking, err)
	}
	second.Close()
	w.want("9", `SELECT name FROM reaper.sweep_seen`)
}

func TestPurgesGoOnUnderAPublicationOfAllTables(t *testing.T) {
	w := newWorld(t)
	w.db.MustExec(`CREATE PUBLICATION everything FOR ALL TABLES`)
	w.start()
	w.want("", `SELECT relname FROM pg_class c WHERE relnamespace = 'reaper'::regnamespace AND relkind = 'r'
		AND relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)`)
	w.bucket.Put("t1/a")
	tick()
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.awaitStatus("a", "purged")
	w.wantKeys()
}
