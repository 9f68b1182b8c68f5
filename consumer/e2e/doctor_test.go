package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/doctor"
)

// diagnosis is a report as lines: "SUBJECT/CHECK LEVEL: message".
type diagnosis struct {
	t     *testing.T
	lines []string
}

func (w *world) doctor() diagnosis { w.t.Helper(); return w.doctorWithin(30 * time.Second) }

func (w *world) doctorWithin(timeout time.Duration) diagnosis {
	w.t.Helper()
	o, err := consumer.Open(w.cfg, w.log())
	w.must(err)
	defer o.Close()
	report, err := o.Doctor(w.t.Context(), timeout)
	w.must(err)
	d := diagnosis{t: w.t}
	for _, f := range report.Findings {
		if (f.Level == doctor.OK) != (f.Mend == "") || f.Message == "" {
			w.t.Errorf("a finding needs a message, and a mend unless it is ok: %+v", f)
		}
		d.lines = append(d.lines, fmt.Sprintf("%s/%s %s: %s", strings.TrimSuffix(f.Subject, " "+w.bucket.Name), f.Check, f.Level, f.Message))
	}
	return d
}

func (d diagnosis) finds(start, text string) bool {
	return slices.ContainsFunc(d.lines, func(line string) bool { return strings.HasPrefix(line, start) && strings.Contains(line, text) })
}

func (d diagnosis) has(start, text string) diagnosis {
	d.t.Helper()
	if !d.finds(start, text) {
		d.t.Errorf("want %q with %q in:\n%s", start, text, strings.Join(d.lines, "\n"))
	}
	return d
}

func (d diagnosis) lacks(start, text string) diagnosis {
	d.t.Helper()
	if d.finds(start, text) {
		d.t.Errorf("want no %q with %q in:\n%s", start, text, strings.Join(d.lines, "\n"))
	}
	return d
}

func (d diagnosis) works() diagnosis { d.t.Helper(); return d.lacks("", " error: ") }

func TestDoctorBeforeTheFirstRunCreatesNothing(t *testing.T) {
	w := newWorld(t)
	w.doctor().works().has("database/schema ok", "will create").has("database/fsync warning", "fsync is off").
		has("stream REAPER_EVENTS/subjects ok", "will create it for every event subject").has("clocks/nats_clock warning", "Cannot tell")
	w.want("0", `SELECT count(*) FROM pg_namespace WHERE nspname = 'reaper'`)
	account, err := w.js.AccountInfo(t.Context())
	if w.must(err); account.Streams+account.Consumers > 0 {
		t.Errorf("created something: %+v", account)
	}
}

func TestDoctorReadsTheRecords(t *testing.T) {
	w := newWorld(t)
	w.start().stop()
	w.doctor().works().has("database/schema ok", "up to date").has("database/history_gap ok", "").has("database/purging ok", "").
		has("database/dead_letters ok", "").lacks("database/cdn", "").lacks("stream", " warning: ").lacks("clocks", " warning: ").
		has("clocks/database_nats ok", "").has("clocks/storage_nats ok", "")

	p := w.start()
	w.publish("file.deleted", `"file_id":"f","key":"t2/outside"`)
	w.applied()
	p.stop()
	w.must(w.operator().Pause(t.Context(), "t1"))
	w.db.MustExec(`INSERT INTO reaper.gaps (evidence, cause) VALUES ('e', 'a stream was lost')`)
	w.db.MustExec(`INSERT INTO reaper.cdn_purges (bucket, places) VALUES ($1, '[]'), ('removed', '[]')`, w.bucket.Name)
	w.cfg.Purge.Enabled = false
	w.cfg.Buckets[0].CDN.Provider, w.cfg.Buckets[0].CDN.BaseURL = "http", w.cfg.S3.Endpoint+"/"
	w.doctor().has("database/history_gap error", "a stream was lost").has("database/dead_letters warning", "1 event").
		has("database/purging warning", "1 tenant: t1").has("database/purging warning", "purge.enabled").
		has("database/cdn warning", "removed has no cdn").has("database/cdn ok", w.bucket.Name)

	w.db.MustExec(`UPDATE reaper.cdn_purges SET attempts = 2, error = 'HTTP 503'; INSERT INTO reaper.pauses VALUES ('*')`)
	w.doctor().has("database/cdn warning", "HTTP 503").has("database/purging warning", "all purging")
}

func TestDoctorJudgesTheSchemaAndTheRole(t *testing.T) {
	w := newWorld(t)
	admin, role := w.cfg, "doctor_"+w.bucket.Name
	w.db.MustExec(`CREATE ROLE ` + role + ` LOGIN PASSWORD 'hunter2'`)
	u, err := url.Parse(admin.Database.URL)
	w.must(err)
	u.User = url.UserPassword(role, "hunter2")
	limited, database := admin, u.Path[1:]
	limited.Database.URL = u.String()

	w.cfg = limited
	w.doctor().has("database/schema error", "may not create")
	w.db.MustExec(`GRANT CREATE ON DATABASE ` + database + ` TO ` + role + `; REVOKE TEMP ON DATABASE ` + database + ` FROM PUBLIC`)
	w.doctor().works()

	_, err = consumer.Migrate(t.Context(), admin)
	w.must(err)
	w.doctor().has("database/schema error", "permission denied")
	w.db.MustExec(`GRANT USAGE ON SCHEMA reaper TO ` + role + `; GRANT SELECT ON ALL TABLES IN SCHEMA reaper TO ` + role)
	w.doctor().has("database/schema error", "may not change")
	w.db.MustExec(`GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA reaper TO ` + role)
	w.doctor().works()

	w.db.MustExec(`UPDATE reaper.migrations SET version_id = 1000 WHERE version_id = (SELECT max(version_id) FROM reaper.migrations)`)
	w.doctor().has("database/schema error", "a newer Reaper")
	w.db.MustExec(`DELETE FROM reaper.migrations WHERE version_id = 1000`)
	w.doctor().has("database/schema error", "lacks 1 migration")
	w.cfg = admin
	w.doctor().works().has("database/schema warning", "lacks 1 migration")
	w.cfg.Database.URL += "&default_transaction_read_only=on"
	w.doctor().has("database/connection error", "read-only")
}

func TestDoctorRefusesAStandby(t *testing.T) {
	t.Parallel()
	postgres := stacktest.OwnPostgres(t)
	w := worldOn(t, postgres.URL("postgres"))
	dir := w.text(`SELECT current_setting('data_directory')`)
	w.db.MustExec(`COPY (SELECT) TO '` + dir + `/standby.signal'`)
	postgres.Stop()
	w.must(postgres.Start(t.Context()))
	w.cfg.Buckets[0].References = []string{`SELECT k FROM unnest($1::text[]) k WHERE false`}
	w.doctor().has("database/connection error", "standby").has("references database/connection error", "lags")
}

func TestDoctorTriesEachReferencesQuery(t *testing.T) {
	w := newWorld(t)
	w.db.MustExec(`CREATE TABLE files (id int, key varchar(200)); INSERT INTO files VALUES (1, 't1/a')`)
	w.cfg.Database.ReferencesTimeout = time.Minute
	w.cfg.Buckets[0].References = []string{
		`SELECT key FROM files WHERE key = ANY($1);`,
		`SELECT key FROM absent WHERE key = ANY($1)`,
		`SELECT key, id FROM files WHERE key = ANY($1)`,
		`SELECT id FROM files WHERE key = ANY($1)`,
		`SELECT key FROM files WHERE key <> ALL($1)`,
		`SELECT unnest($1::text[])`,
		`DELETE FROM files WHERE key <> ALL($1) RETURNING key`,
	}
	w.doctor().has("references database/connection ok", "").has("bucket/references ok: Query 1", "").
		has("bucket/references error: Query 2", "does not exist").has("bucket/references error: Query 3", "2 columns").
		has("bucket/references error: Query 4", "INT4").has("bucket/references error: Query 5", "not one of the keys").
		has("bucket/references warning: Query 6", "made-up").has("bucket/references error: Query 7", "read-only")
	w.want("1", `SELECT count(*) FROM files`)

	w.cfg.Database.ReferencesTimeout = 1500 * time.Millisecond
	const sleeps = `SELECT key FROM files WHERE (SELECT count(*) FROM pg_sleep(%v)) = 1 AND key = ANY($1)`
	w.cfg.Buckets[0].References = []string{fmt.Sprintf(sleeps, 0.31), fmt.Sprintf(sleeps, 60)}
	w.doctor().has("bucket/references warning: Query 1", "slow").has("bucket/references error: Query 2", "does not finish")
}

func TestDoctorSaysWhatSkewCauses(t *testing.T) {
	w := newWorld(t)
	w.must(consumer.EnsureStreams(t.Context(), w.js, w.cfg.NATS))
	w.cfg.Database.URL += "&search_path=public,pg_catalog"
	skewed := func(by time.Duration) diagnosis {
		w.db.MustExec(fmt.Sprintf(`CREATE OR REPLACE FUNCTION public.clock_timestamp() RETURNS timestamptz
			LANGUAGE sql AS $$ SELECT pg_catalog.clock_timestamp() + interval '%vs' $$`, by.Seconds()))
		w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			// The proxy adds MinIO's own Date after this one.
			rw.Header().Set("Date", time.Now().Add(by).UTC().Format(http.TimeFormat))
			next.ServeHTTP(rw, r)
		})
		return w.doctor().works()
	}
	skewed(0).lacks("clocks", " warning: ")
	skewed(time.Minute).has("clocks/database_nats warning", "grace periods end that much early").has("clocks/storage_nats warning", "kept as rewritten").
		has("clocks/host_database warning", "behind").has("clocks/host_storage warning", "behind")
	skewed(-time.Minute).has("clocks/database_nats warning", "purges start that much late").has("clocks/storage_nats warning", "is deleted").
		has("clocks/host_database warning", "ahead").has("clocks/host_storage warning", "ahead")
}

func TestDoctorGoesOnPastAFailedConnection(t *testing.T) {
	w := newWorld(t)
	good := w.cfg
	w.cfg.Database.URL = strings.Replace(good.Database.URL, "@", "wrong@", 1)
	w.doctor().has("database/connection error", "password authentication failed").has("nats/connection ok", "").has("bucket/connection ok", "")
	w.cfg = good
	w.cfg.S3.SecretKey = "wrong"
	w.nats.Stop()
	w.doctor().has("database/connection ok", "").has("nats/connection error", "").has("bucket/connection error", "SignatureDoesNotMatch").lacks("bucket/delete", "")
}

func TestDoctorGivesUpOnServicesThatHang(t *testing.T) {
	w := newWorld(t)
	w.inject(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	// The kernel accepts connections for a listener that never reads them.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	defer silent.Close()
	w.cfg.NATS.URL, w.cfg.Database.URL = "nats://"+silent.Addr().String(), "postgres://u@"+silent.Addr().String()+"/db?sslmode=disable&connect_timeout=3600"
	w.cfg.Buckets[0].References = []string{`SELECT $1`}
	d := w.doctorWithin(100 * time.Millisecond)
	for _, subject := range []string{"database", "references database", "nats", "bucket"} {
		d.has(subject+"/connection error", "no answer within 100ms")
	}
}
