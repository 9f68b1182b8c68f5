package e2e

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
)

// scrape is the text of one answer from /metrics.
type scrape string

func (w *world) scrape(p process) scrape {
	w.t.Helper()
	answer := httptest.NewRecorder()
	p.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if answer.Code != http.StatusOK {
		w.t.Fatalf("/metrics answers %d: %s", answer.Code, answer.Body)
	}
	return scrape(answer.Body.String())
}

// value is -1 for a series that is not there.
func (s scrape) value(series string) float64 {
	for line := range strings.Lines(string(s)) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			if v, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
				return v
			}
		}
	}
	return -1
}

func (w *world) wantSeries(s scrape, want map[string]float64) {
	w.t.Helper()
	for series, value := range want {
		if got := s.value(series); got != value {
			w.t.Errorf("%s is %v, want %v", series, got, value)
		}
	}
}

func TestMetricsCountWhatWasCommitted(t *testing.T) {
	w := newWorld(t)
	w.inject(refuse(isDelete))
	p := w.start()
	w.bucket.Put("acme/gone", "acme/hls/gone/0.ts", "acme/shared")
	// The first commit of a purge fails after all its statements have run, as a conflict, and is retried.
	w.db.MustExec(`CREATE SEQUENCE commits;
		CREATE FUNCTION conflict() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN IF nextval('commits') = 1 THEN RAISE serialization_failure; END IF; RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER conflict AFTER INSERT ON reaper.audit INITIALLY DEFERRED
		FOR EACH ROW WHEN (NEW.action = 'file.purged') EXECUTE FUNCTION conflict()`)
	publish := func(subject, fields string) { w.publish(subject, `"tenant_id":"acme",%s`, fields) }
	publish("file.created", `"file_id":"owner","key":"acme/shared"`)
	publish("hold.placed", `"hold_id":"h","file_id":"held"`)
	for range 2 {
		publish("share.created", `"id":"1","share_id":"s","file_id":"owner"`)
	}
	w.applied()
	for range 2 {
		publish("file.deleted", `"id":"2","file_id":"gone","key":"acme/gone","derivatives":[{"prefix":"acme/hls/gone/"}]`)
	}
	publish("file.deleted", `"file_id":"held","key":"acme/held","size_bytes":5`)
	publish("file.deleted", `"file_id":"later","key":"acme/later","size_bytes":7,"grace":"1d"`)
	publish("file.deleted", `"file_id":"stray","key":"elsewhere/stray"`)
	w.awaitWait("gone", "storage_error")
	w.inject(nil)
	publish("file.deleted", `"file_id":"copy","key":"acme/shared"`)
	w.awaitStatus("gone", "purged")
	w.awaitStatus("copy", "purged")
	w.awaitWait("held", "hold")
	w.awaitWait("copy", "referenced")
	w.applied()
	w.must(w.operator().Pause(t.Context(), "acme"))
	gone := w.receipt("file.purged", "gone")

	// The gauges are shared for some seconds, so the first scrape comes last.
	var s scrape
	w.await("both purges are counted", func() bool {
		s = w.scrape(p)
		return s.value(`reaper_finished_cleanups_total{kind="file",pass="main"}`) >= 2
	})
	w.want("true", `SELECT last_value > 1 FROM commits`)
	w.wantSeries(s, map[string]float64{
		`reaper_events_total{outcome="applied",subject="file.deleted"}`:     4,
		`reaper_events_total{outcome="repeat",subject="file.deleted"}`:      1,
		`reaper_events_total{outcome="dead_letter",subject="file.deleted"}`: 1,
		`reaper_events_total{outcome="applied",subject="share.created"}`:    1,
		`reaper_events_total{outcome="repeat",subject="share.created"}`:     1,
		`reaper_events_total{outcome="applied",subject="file.restored"}`:    0,
		`reaper_finished_cleanups_total{kind="file",pass="main"}`:           2,
		`reaper_purge_delay_seconds_count`:                                  2,
		`reaper_deleted_objects_total`:                                      2,
		`reaper_deleted_bytes_total`:                                        float64(gone.BytesDeleted),
		`reaper_kept_total{reason="referenced"}`:                            1,
		`reaper_failed_attempts_total{reason="referenced"}`:                 0,
		`reaper_open_cleanups{reason="hold"}`:                               1,
		`reaper_open_cleanups{reason="storage_error"}`:                      0,
		`reaper_open_bytes{reason="grace"}`:                                 7,
		`reaper_overdue_seconds{reason="grace"}`:                            0,
		`reaper_overdue_seconds{reason="snapshot"}`:                         0,
		`reaper_dead_letters`:                                               1,
		`reaper_holds`:                                                      1,
		`reaper_paused`:                                                     0,
		`reaper_paused_tenants`:                                             1,
		`reaper_ready`:                                                      1,
		`reaper_loop_errors_total{loop="relay"}`:                            0,
	})
	for _, series := range []string{`reaper_failed_attempts_total{reason="storage_error"}`, `reaper_overdue_seconds{reason="hold"}`,
		`reaper_deleted_bytes_total`, `reaper_storage_concurrency{bucket_index="0"}`} {
		if s.value(series) <= 0 {
			t.Errorf("%s is %v, want more than 0", series, s.value(series))
		}
	}
	for _, private := range []string{"acme", "elsewhere", "stray", w.bucket.Name} {
		if strings.Contains(string(s), private) {
			t.Errorf("the scrape has %q", private)
		}
	}
}

func TestMetricsLeaveOutWhatCannotBeRead(t *testing.T) {
	t.Parallel()
	pg := stacktest.OwnPostgres(t)
	w := worldOn(t, pg.URL("postgres"))
	// Each is scraped once, as a process shares one reading for some seconds.
	first, second := w.start(), w.start()
	const pending = `reaper_consumer_pending{consumer="reaper-delete",stream="REAPER_EVENTS"}`

	pg.Stop()
	w.wantSeries(w.scrape(first), map[string]float64{`reaper_ready`: 0, `reaper_status_up{source="postgres"}`: 0, `reaper_status_up{source="nats"}`: 1,
		`reaper_dead_letters`: -1, `reaper_open_cleanups{reason="grace"}`: -1, pending: 0})
	w.await("the relay's errors are counted", func() bool { return w.scrape(first).value(`reaper_loop_errors_total{loop="relay"}`) > 0 })

	w.must(pg.Start(t.Context()))
	w.nats.Stop()
	w.await("the process misses NATS", func() bool {
		status, err := second.Reports().Status(t.Context())
		return err == nil && status.NATSError != "" && second.Ready(t.Context()) != nil
	})
	w.wantSeries(w.scrape(second), map[string]float64{`reaper_ready`: 0, `reaper_status_up{source="postgres"}`: 1, `reaper_status_up{source="nats"}`: 0,
		`reaper_dead_letters`: 0, pending: -1})
}
