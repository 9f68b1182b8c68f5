package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// loads are the inputs that once made the cost or the memory grow out of hand.
// Each runs at a tenth of its size and at its size.
var loads = []struct {
	name string
	size int
	run  func(r *rig, n int)
}{
	{"backlog-of-970KB-events", 200, func(r *rig, n int) { backlog(r, n, 960) }},
	{"backlog-of-19KB-events", 1_000, func(r *rig, n int) { backlog(r, n, 19) }},
	{"snapshots-for-all-tenants", 5_000, snapshotsForAllTenants},
	{"deletions-and-restores", 5_000, deletionsAndRestores},
	{"deletions-and-restores-past-the-limit", 50_000, deletionsAndRestores},
	{"transcodes-after-the-purge", 2_000, transcodesAfterThePurge},
	{"transcodes-before-the-purge", 20_000, transcodesBeforeThePurge},
	{"one-file-with-a-query", 50_000, func(r *rig, n int) { oneFileWithAQuery(r, n, "") }},
	{"one-file-at-the-limits", 100_000, func(r *rig, n int) { oneFileWithAQuery(r, n, strings.Repeat("k", 64)) }},
	{"one-key-all-deleted", 20_000, func(r *rig, n int) { filesOnOneKey(r, n, 0) }},
	{"one-key-all-but-one-deleted", 20_000, func(r *rig, n int) { filesOnOneKey(r, n, 1) }},
	{"deep-keys", 1_000, deepKeys},
	{"huge-enqueued-body", 50_000_000, hugeEnqueuedBody},
	{"dead-letters", 100_000, purgesBesideDeadLetters},
}

// BenchmarkGrowth reports, for ten times the input, the ratio of the CPU time of Reaper
// and Postgres, whose goal is at most 15. At full size it also reports Reaper's peak
// memory, whose goal is under 150 MB, and how long another tenant's deletion took.
//
//	go test ./consumer/e2e -run '^$' -bench Growth -benchtime 1x -timeout 1h
//
// With -short the sizes are a quarter.
func BenchmarkGrowth(b *testing.B) {
	program := filepath.Join(b.TempDir(), "reaper")
	output, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "../cmd/reaper").CombinedOutput()
	if err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	for _, load := range loads {
		size := load.size
		if testing.Short() {
			size /= 4
		}
		var tenth float64
		for _, n := range []int{size / 10, size} {
			b.Run(fmt.Sprintf("%s/%d", load.name, n), func(b *testing.B) {
				r := newRig(b, program)
				load.run(r, n)
				spent := r.cpuSeconds() - r.spentBefore
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(spent, "cpu-s")
				b.ReportMetric(r.peakMegabytes(), "peak-MB")
				b.ReportMetric(r.bystander.Seconds(), "bystander-s")
				if n < size {
					tenth = spent
				} else if tenth > 0 {
					b.ReportMetric(spent/tenth, "x-for-10x")
				}
			})
		}
	}
}

func backlog(r *rig, n, keysEach int) {
	r.publish(n, "file.deleted", func(i int) string {
		keys := numbered(longKey(fmt.Sprint(i, "-%d")), keysEach)
		return fmt.Sprintf(`"file_id":%d,"key":"t1/%[1]d","derivatives":%s`, i, keyList(keys))
	})
	r.start()
	r.deleteBystander()
	r.awaitAudit(n, "file.purged")
}

// snapshotsForAllTenants has 3,650 snapshots for 5,000 tenants. They are all older
// than the bystander's file, whose deletion says when it was created.
func snapshotsForAllTenants(r *rig, tenants int) {
	r.publish(tenants*365/500, "snapshot.taken",
		withNumber(`"tenant_id":"*","snapshot_id":"s%[1]d","taken_at":"2020-01-01T00:00:00Z"`))
	r.publish(tenants, "file.deleted", withNumber(`"tenant_id":"t%[1]d","file_id":"f","key":"t%[1]d/f"`))
	r.start()
	r.deleteBystander()
	r.await(tenants, `SELECT count(*) FROM reaper.cleanups WHERE reason = 'snapshot'`)
}

func deletionsAndRestores(r *rig, n int) {
	for range n / 2 {
		r.publish(1, "file.deleted", withNumber(`"file_id":%[1]d,"key":"t1/f","grace":"1h"`))
		r.publish(1, "file.restored", withNumber(`"file_id":%[1]d`))
	}
	r.start()
	r.deleteBystander()
	// The bystander's purge has waited for every earlier event.
	r.await(n, `SELECT (SELECT json_array_length(record->'facts') FROM reaper.items WHERE tenant_id = 't1')
		+ (SELECT count(*) FROM reaper.dead_letters)`)
}

const numberedTranscode = `"file_id":0,"attempt_id":%[1]d,"outputs":[{"key":"t1/out/%[1]d"}]`

func transcodesAfterThePurge(r *rig, n int) {
	r.publish(1, "file.deleted", withNumber(`"file_id":%[1]d,"key":"t1/f"`))
	r.start()
	r.awaitAudit(1, "file.purged")
	r.publish(n, "transcode.completed", withNumber(numberedTranscode))
	r.deleteBystander()
	r.awaitAudit(n, "object.purged")
}

func transcodesBeforeThePurge(r *rig, n int) {
	r.publish(n, "transcode.completed", withNumber(numberedTranscode))
	r.start()
	r.deleteBystander()
	r.publish(1, "file.deleted", withNumber(`"file_id":%[1]d,"key":"t1/f"`))
	r.awaitAudit(1, "file.purged")
}

func oneFileWithAQuery(r *rig, keys int, padding string) {
	const parts = 10
	r.db.MustExec(`CREATE TABLE files (key text PRIMARY KEY)`)
	r.cfg.Buckets[0].References = []string{"SELECT key FROM files WHERE key = ANY($1)"}
	r.publish(parts, "transcode.completed", func(i int) string {
		// One place is left for the file's own key.
		outputs := numbered(fmt.Sprint("t1/", padding, i, "/%d"), keys/parts-1)
		return fmt.Sprintf(`"file_id":0,"attempt_id":%d,"outputs":%s`, i, keyList(outputs))
	})
	r.start()
	r.awaitAudit(parts, "transcode.completed")
	r.publish(1, "file.deleted", withNumber(`"file_id":%[1]d,"key":"t1/f"`))
	r.deleteBystander()
	r.awaitAudit(1, "file.purged")
}

func filesOnOneKey(r *rig, n, staying int) {
	r.bucket.Put("t1/shared")
	r.publish(n, "file.created", withNumber(`"file_id":%[1]d,"key":"t1/shared"`))
	r.publish(n-staying, "file.deleted", withNumber(`"file_id":%[1]d`))
	r.start()
	r.deleteBystander()
	r.awaitAudit(n-staying, "file.purged")
	if staying == 0 {
		r.await(1, `SELECT (count(*) = 0)::int FROM reaper.cleanups`)
	} else {
		r.await(n-staying, `SELECT count(*) FROM reaper.cleanups WHERE wake IS NOT NULL`)
	}
	if r.bucket.Has("t1/shared") != (staying > 0) {
		r.b.Fatalf("with %d files left, the key is there: %t", staying, staying == 0)
	}
}

func deepKeys(r *rig, n int) {
	r.publish(n, "file.deleted", withNumber(`"file_id":%[1]d,"key":"t1/%[1]d/`+strings.Repeat("a/", 500)+`z"`))
	r.start()
	r.deleteBystander()
	r.await(n, `SELECT count(*) FROM reaper.dead_letters`)
}

func hugeEnqueuedBody(r *rig, bytes int) {
	r.db.MustExec(`SELECT reaper.enqueue('file.deleted',
		jsonb_build_object('tenant_id', 't1', 'file_id', 'f', 'padding', repeat('x', $1)))`, bytes)
	r.start()
	r.deleteBystander()
	r.await(1, `SELECT count(*) FROM reaper.dead_letters`)
}

// purgesBesideDeadLetters counts only the purges, which are as many at both sizes, so its goal is a ratio near 1.
func purgesBesideDeadLetters(r *rig, n int) {
	const files = 2_000
	r.publish(n/2, "file.created", withNumber(`"file_id":"dead%[1]d","key":"t1/dead/%[1]d","size_bytes":"big"`))
	r.publish(n/2, "file.restored", withNumber(`"file_id":"dead%[1]d","shares":"yes"`))
	r.start()
	r.await(n, `SELECT count(*) FROM reaper.dead_letters`)
	r.db.MustExec(`VACUUM ANALYZE`)
	r.countFromHere()
	r.publish(files, "file.deleted", withNumber(`"file_id":%[1]d,"key":"t1/%[1]d"`))
	r.deleteBystander()
	r.awaitAudit(files, "file.purged")
}
