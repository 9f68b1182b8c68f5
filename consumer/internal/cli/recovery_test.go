package cli

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store"
)

func (env shell) database(t *testing.T) *sql.DB {
	t.Helper()
	const variable = "REAPER_DATABASE_URL="
	i := slices.IndexFunc(env, func(v string) bool { return strings.HasPrefix(v, variable) })
	db, err := sql.Open("postgres", strings.TrimPrefix(env[i], variable))
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func awaitValue(t *testing.T, db *sql.DB, want, query string) {
	t.Helper()
	stacktest.Eventually(t, query+" gives "+want, func() bool {
		var got string
		return db.QueryRowContext(t.Context(), query).Scan(&got) == nil && got == want
	})
}

const (
	statuses = `SELECT string_agg(status, ' ' ORDER BY file_id) FROM reaper.file_status`
	reasons  = `SELECT string_agg(DISTINCT reason, ' ') FROM reaper.cleanups`
)

func (env shell) delete(t *testing.T, file, fields string) {
	t.Helper()
	env.run(t, fmt.Sprintf(`{"tenant_id":"t1","file_id":%q,"key":"t1/%[1]s",%s}`, file, fields), "publish file.deleted").expect(t, 0)
}

func TestRecoveryUsage(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{
		"undo":                                  `"since" not set`,
		"undo --since 2026-01-02":               "write 2026-01-02T00:00:00Z",
		"undo --since 2026-01-02T15:04":         "write 2026-01-02T15:04:00Z",
		"undo --since 0":                        "with a unit",
		"undo --since -5h":                      "with a unit",
		"undo --since=":                         "with a unit",
		"undo --since 0001-01-01T00:00:00Z":     "before 1970",
		"undo --since 8000-01-01T00:00:00Z":     "in the future",
		"undo --since 1h --until 2h":            "swap them",
		"undo --since 1h --tenant=":             "it is empty",
		"replay":                                "since from-seq",
		"replay --since 1h --from-seq 1":        "since from-seq",
		"replay --from-seq 0":                   "from 1",
		"replay --since 1h --subject file.gone": "file.deleted",
		"pause t1":                              "t1",
		"resume --tenant t1 --force":            "tenant force",
		"approve":                               "either --tenant",
		"approve --all=false":                   "either --tenant",
		"approve --all --file f":                "either --tenant",
		"approve --tenant t1 --file=":           "it is empty",
	} {
		shell{}.run(t, "", command).expect(t, exitUsage, want)
	}
}

func TestParseMoment(t *testing.T) {
	t.Parallel()
	noon := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	for _, value := range []string{"1d12h", "2026-01-01T00:00:00Z", "2026-01-01T05:30:00+05:30"} {
		if got, err := parseMoment(value, noon); err != nil || !got.Equal(noon.Add(-36*time.Hour)) {
			t.Errorf("%s gives %s, %v", value, got, err)
		}
	}
}

func TestUndoAndReplayCommands(t *testing.T) {
	t.Parallel()
	sh, bucket, url := services(t)
	db := sh.database(t)
	bucket.Put("t1/a", "t1/b")
	service := sh.start(t, "run")
	sh.awaitReady(t, service)
	sh.delete(t, "a", `"grace":"1h"`)
	sh.run(t, "", "undo --since 2h --until 1h").expect(t, 0, "Took back 0 deletions")
	sh.delete(t, "b", `"grace":"0s"`)
	awaitValue(t, db, "soft_deleted purged", statuses)

	plan := parse[undoResult](t, sh.run(t, "", "undo --since 1h --dry-run --json").expect(t, exitRefused).stdout)
	if !plan.DryRun || plan.Restored != 1 || len(plan.Lost) != 1 || plan.Lost[0].Name != "b" {
		t.Errorf("got the plan %+v", plan)
	}
	sh.run(t, "", "undo --since 1h").expect(t, exitRefused, "too late\tt1\tfile\tb", "Took back 1 deletion; 1 too late")
	awaitValue(t, db, "active purged", statuses)
	sh.run(t, "", "replay --since 1h").expect(t, 0, "Nothing changed")
	awaitValue(t, db, "0", `SELECT count(*) FROM reaper.receipts`)
	service.stop(t)

	_, err := db.ExecContext(t.Context(), `DROP SCHEMA reaper CASCADE`)
	must(t, err)
	sh.run(t, "", "migrate").expect(t, 0)
	sh.run(t, "", "resume").expect(t, exitRefused, "replay")
	sh.run(t, "", "replay --from-seq 1 --dry-run").expect(t, 0, "Would record")
	if r := parse[consumer.Replayed](t, sh.run(t, "", "replay --from-seq 1 --json").expect(t, 0).stdout); r.New == 0 || r.Purges != 1 {
		t.Errorf("got %+v", r)
	}
	sh.run(t, "", "resume").expect(t, 0, "Resumed")
	sh.start(t, "run")
	awaitValue(t, db, "active purged", statuses)

	stream, err := jetStream(t, url).Stream(t.Context(), "REAPER_EVENTS")
	must(t, err)
	must(t, stream.Purge(t.Context()))
	sh.run(t, "", "replay --from-seq 1").expect(t, exitRefused, "Incomplete:", "REAPER_EVENTS")
}

func TestPauseAndApproveCommands(t *testing.T) {
	t.Parallel()
	sh, bucket, _ := services(t)
	db := sh.database(t)
	bucket.Put("t1/a", "t1/hls/a/1", "t1/hls/a/2")
	sh.awaitReady(t, sh.start(t, "run", "--purge.max_prefix_objects", "1"))
	sh.run(t, "", "pause").expect(t, 0, "all tenants")
	sh.run(t, "", "pause --tenant t1 --json").expect(t, 0, `"tenant_id":"t1"`)
	sh.delete(t, "a", `"grace":"0s","derivatives":[{"prefix":"t1/hls/a"}]`)
	awaitValue(t, db, "paused", reasons)
	sh.run(t, "", "resume").expect(t, 0, "Still paused: tenant t1")
	sh.run(t, "", "resume --tenant t1").expect(t, 0, "tenant t1")
	awaitValue(t, db, "needs_approval", reasons)

	sh.run(t, "", "approve --tenant t2").expect(t, 0, "Nothing waits")
	sh.run(t, "", "approve --all --dry-run").expect(t, 0, "t1", "Would approve 1 cleanup")
	sh.run(t, "", "approve --tenant t1 --file a").expect(t, 0, "Approved 1 cleanup")
	stacktest.Eventually(t, "the purge", func() bool { return len(bucket.Keys()) == 0 })
}

func TestHoldAndSnapshotCommands(t *testing.T) {
	t.Parallel()
	sh, bucket, _ := services(t)
	db := sh.database(t)
	bucket.Put("t1/a")
	sh.awaitReady(t, sh.start(t, "run"))
	sh.run(t, `{"tenant_id":"t1","file_id":"a","key":"t1/a"}`, "publish file.created").expect(t, 0)
	sh.run(t, `{"tenant_id":"*","snapshot_id":"nightly"}`, "publish snapshot.taken").expect(t, 0)
	sh.run(t, "", "hold place case --tenant a/b").expect(t, exitUsage, "tenant_id")
	sh.run(t, "", "hold place case --tenant t1 --file a --reason Litigation").expect(t, 0, "Hold placed")
	sh.delete(t, "a", `"grace":"0s"`)
	awaitValue(t, db, "hold", reasons)
	sh.run(t, "", "hold list").expect(t, 0, "case", "Litigation")
	if holds := parse[[]store.Hold](t, sh.run(t, "", "hold list --tenant t2 --json").stdout); len(holds) != 0 {
		t.Errorf("another tenant has the holds %+v", holds)
	}
	sh.run(t, "", "hold release other --tenant t1").expect(t, 0, "no such hold")
	sh.run(t, "", "hold release case --tenant t1").expect(t, 0, "Hold released")
	awaitValue(t, db, "snapshot", reasons)

	sh.run(t, "", "snapshot list").expect(t, 0, "nightly", "true")
	sh.run(t, "", "snapshot verify nightly").expect(t, 0, "1 artifact checked, 0 problems")
	sh.run(t, "", "snapshot verify weekly").expect(t, exitFailed, "weekly")
	sh.run(t, `{"tenant_id":"*","snapshot_id":"nightly"}`, "publish snapshot.expired").expect(t, 0)
	awaitValue(t, db, "purged", statuses)
	sh.run(t, "", "snapshot verify nightly").expect(t, exitRefused, "t1/a", "It has expired")
}
