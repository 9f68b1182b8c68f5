package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/handlers"
)

// sweepWorld has an application whose table "used" names keys, and takes any object for old.
func sweepWorld(t *testing.T, used ...string) *world {
	t.Helper()
	w := newWorld(t)
	w.cfg.Retention.OrphanAge = time.Millisecond
	w.cfg.Buckets[0].References = []string{`SELECT key FROM used WHERE key = ANY($1)`}
	_, err := consumer.Migrate(t.Context(), w.cfg)
	w.must(err)
	// This collation sorts _x, a, B, and a listing B, _x, a.
	w.db.MustExec(`CREATE TABLE used (key text COLLATE "en-x-icu" PRIMARY KEY)`)
	for _, key := range used {
		w.db.MustExec(`INSERT INTO used VALUES ($1)`, key)
	}
	return w
}

// sweepOrphans also returns every finding, as its kind and key.
func (w *world) sweepOrphans(request handlers.Sweep) (handlers.SweepResult, []string, error) {
	tick()
	tick()
	var found []string
	request.Bucket, request.Found = w.bucket.Name, func(f handlers.Finding) error {
		found = append(found, string(f.Kind)+" "+f.Key)
		return nil
	}
	r, err := w.operator().SweepOrphans(w.t.Context(), request)
	slices.Sort(found)
	return r, found, err
}

func (w *world) wantSwept(request handlers.Sweep, want ...string) handlers.SweepResult {
	w.t.Helper()
	r, found, err := w.sweepOrphans(request)
	if w.must(err); !slices.Equal(found, want) {
		w.t.Fatalf("the sweep found %q, want %q", found, want)
	}
	return r
}

// wantNoSweep checks that an applied sweep ends with the error and creates nothing.
func (w *world) wantNoSweep(request handlers.Sweep, refusal bool, text string) {
	w.t.Helper()
	request.Apply = true
	_, _, err := w.sweepOrphans(request)
	if _, refused := errors.AsType[handlers.SweepRefused](err); err == nil || refused != refusal || !strings.Contains(err.Error(), text) {
		w.t.Fatalf("got %v, want %q with refusal %t", err, text, refusal)
	}
	w.want("0", `SELECT count(*) FROM reaper.cleanups`)
}

func TestSweepTakesOnlyWhatNothingNames(t *testing.T) {
	w := sweepWorld(t, "t1/B", "t1/a", "t1/_x", "t1/album")
	live := []string{"t1/B", "t1/a", "t1/_x", "t1/album/1", "t1/file", "t1/hls/1/a.ts", "t1/trashed", "t1/staged", "t1/failed", "t1/pinned", "top"}
	orphans := []string{"t1/b", "t1/hls/10/a.ts", "t2/c"}
	w.bucket.Put(slices.Concat(live, orphans)...)
	_, err := w.bucket.Client.PutObject(t.Context(), w.bucket.Name, "t1/marker/", strings.NewReader(""), 0, minio.PutObjectOptions{})
	w.must(err)
	w.cfg.Retention.TranscodeSafety = time.Hour
	w.start()
	w.publish("file.created", `"file_id":"1","key":"t1/file","derivatives":[{"prefix":"t1/hls/1"}]`)
	w.publish("file.created", `"file_id":"2","key":"t1/lost"`)
	w.publish("file.deleted", `"file_id":"3","key":"t1/trashed","grace":"1h"`)
	w.publish("upload.started", `"upload_id":"u","staging_key":"t1/staged","reserved_bytes":1`)
	w.publish("transcode.failed", `"file_id":"1","attempt_id":"a","outputs":[{"key":"t1/failed"}]`)
	w.applied()
	w.want("true", `SELECT reaper.pin($1, 't1/pinned', '1h')`, w.bucket.Name)

	var heads atomic.Int32
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodHead && strings.Contains(r.URL.Path, "/t1/") {
			heads.Add(1)
		}
		next.ServeHTTP(rw, r)
	})
	all := []string{"folder_marker t1/marker/", "missing t1/lost", "orphan t1/b", "orphan t1/hls/10/a.ts", "orphan t2/c", "outside_namespace top"}
	r := w.wantSwept(handlers.Sweep{MaxShare: 0.2}, all...)
	if got := fmt.Sprint(r.Scanned, r.Candidates, r.Bytes, r.Folders, r.LeftAlone.Count, r.Missing.Count, heads.Load()); got != "15 3 22 [{t1/ 2 18} {t2/ 1 4}] 2 1 1" {
		t.Errorf("got %s", got)
	}
	w.want("0", `SELECT count(*) FROM reaper.items WHERE kind = 'object'`)
	w.wantSwept(handlers.Sweep{MaxShare: 1, Prefix: "t2/"}, "orphan t2/c")
	w.wantSwept(handlers.Sweep{MaxShare: 1, Prefix: "t2/", Age: time.Hour})

	if r := w.wantSwept(handlers.Sweep{MaxShare: 0.2, Apply: true}, all...); r.Recorded != 3 {
		t.Errorf("recorded %d", r.Recorded)
	}
	w.awaitRows("3", `SELECT count(*) FROM reaper.items WHERE kind = 'object' AND status = 'purged'`)
	w.wantKeys(append(live, "t1/marker/")...)
}

func TestSweptOrphansMeetEveryGuard(t *testing.T) {
	w := sweepWorld(t)
	w.bucket.Put("t1/free", "t1/queried", "t1/registered", "t1/rewritten", "t2/held", "t3/graced")
	w.wantSwept(handlers.Sweep{MaxShare: 1, Apply: true, Prefix: "t3/", Grace: time.Hour}, "orphan t3/graced")
	w.wantSwept(handlers.Sweep{MaxShare: 1, Apply: true}, "orphan t1/free", "orphan t1/queried", "orphan t1/registered", "orphan t1/rewritten", "orphan t2/held")
	w.wantSwept(handlers.Sweep{MaxShare: 1, Apply: true})

	w.db.MustExec(`INSERT INTO used VALUES ('t1/queried')`)
	w.bucket.Put("t1/rewritten")
	w.cfg.Purge.Enabled = false
	recording := w.start()
	w.publish("file.created", `"file_id":"1","key":"t1/registered"`)
	w.publish("hold.placed", `"tenant_id":"t2","hold_id":"h"`)
	w.applied()
	recording.stop()
	w.cfg.Purge.Enabled = true
	w.start()

	for key, reason := range map[string]string{"t1/queried": "referenced", "t1/registered": "referenced", "t2/held": "hold", "t3/graced": "grace"} {
		w.awaitWait(w.bucket.Name+"/"+key, reason)
	}
	w.awaitRows("4", `SELECT count(*) FROM reaper.cleanups`)
	w.wantKeys("t1/queried", "t1/registered", "t1/rewritten", "t2/held", "t3/graced")
}

func TestAnyHoldCoversOrphansOfASharedNamespace(t *testing.T) {
	w := sweepWorld(t)
	w.cfg.Buckets[0].Namespace = "blobs/"
	w.bucket.Put("blobs/a")
	w.start()
	w.publish("hold.placed", `"hold_id":"h"`)
	w.applied()
	w.wantSwept(handlers.Sweep{MaxShare: 1, Apply: true}, "orphan blobs/a")
	w.awaitWait(w.bucket.Name+"/blobs/a", "hold")
	w.wantKeys("blobs/a")
	w.publish("hold.released", `"hold_id":"h"`)
	w.idle()
	w.wantKeys()
}

func TestSweepDistrustsItsReferences(t *testing.T) {
	w := sweepWorld(t)
	w.bucket.Put("t1/a.jpg", "t1/b.jpg")
	w.wantNoSweep(handlers.Sweep{MaxShare: 0.1}, true, "2 of 2 objects")

	w.db.MustExec(`INSERT INTO used VALUES ('s3://media/t1/a.jpg'), ('https://cdn.example.com/t1/b.jpg')`)
	w.wantNoSweep(handlers.Sweep{MaxShare: 0.99}, true, `references query runs in the right database and matches keys as storage spells them, such as "t1/a.jpg"`)

	// The references vanish between the plan and its execution.
	w.db.MustExec(`INSERT INTO used VALUES ('t1/a.jpg')`)
	w.wantNoSweep(handlers.Sweep{MaxShare: 0.5, Progress: func(context.Context, handlers.SweepProgress) error {
		_, err := w.db.Exec(`DELETE FROM used`)
		return err
	}}, true, "second listing")

	w.db.MustExec(`DROP TABLE used`)
	w.wantNoSweep(handlers.Sweep{MaxShare: 1}, false, "references query 1")

	w.cfg.Buckets[0].References = nil
	w.wantNoSweep(handlers.Sweep{MaxShare: 1}, true, "no references query and no active registered file")
}

func TestSweepNeedsAWholeListing(t *testing.T) {
	w := sweepWorld(t)
	for name, ending := range map[string]func(http.ResponseWriter){
		"refused":   func(rw http.ResponseWriter) { rw.WriteHeader(http.StatusServiceUnavailable) },
		"cut short": func(rw http.ResponseWriter) { fmt.Fprint(rw, `<ListBucketResult><Contents><Key>t1/z`) },
		"not S3":    func(rw http.ResponseWriter) { fmt.Fprint(rw, `<html><body>Please sign in</body></html>`) },
	} {
		t.Log(name)
		listing := generatedListing(2000)
		w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Query().Get("start-after") == "" {
				listing(rw, r, next)
			} else {
				ending(rw)
			}
		})
		w.wantNoSweep(handlers.Sweep{MaxShare: 1}, false, "list")
	}
}

func TestSweepResultStaysSmall(t *testing.T) {
	w := sweepWorld(t)
	w.inject(generatedListing(2500))
	r, found, err := w.sweepOrphans(handlers.Sweep{MaxShare: 1, Apply: true, Grace: time.Hour})
	w.must(err)
	if got := fmt.Sprint(len(found), r.Recorded, len(r.Sample), len(r.Folders), r.OtherFolders.Candidates); got != "2500 2500 10 100 1500" {
		t.Errorf("got %s", got)
	}
	w.want("2500", `SELECT count(*) FROM reaper.cleanups`)
}

func TestSweepLeavesUnsafeKeysAlone(t *testing.T) {
	w := sweepWorld(t)
	w.inject(func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) {
		writeListing(rw, []string{"t1/../t2/a", "t1//a"}, false)
	})
	w.wantSwept(handlers.Sweep{MaxShare: 1, Apply: true}, "unsafe_key t1/../t2/a", "unsafe_key t1//a")
	w.want("0", `SELECT count(*) FROM reaper.cleanups`)
}
