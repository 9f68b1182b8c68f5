package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// longKey has about 1,000 bytes, in segments that MinIO accepts.
func longKey(name string) string {
	return "t1/" + strings.Repeat(strings.Repeat("k", 245)+"/", 4) + name
}

// keyList is the JSON for artifacts with these keys.
func keyList(keys []string) string { return `[{"key":"` + strings.Join(keys, `"},{"key":"`) + `"}]` }

func repeated(key string, times int) string {
	return keyList(strings.Fields(strings.Repeat(key+" ", times)))
}

func TestAnItemPastItsLimitWaitsForItsDeadLetter(t *testing.T) {
	w := newWorld(t)
	w.must(ensureStreams(w))
	w.bucket.Put("t1/full", "t1/other", longKey("known"), longKey("refused"))
	const transcode = `"id":"%d","file_id":"full","attempt_id":"a","outputs":%s`
	for i := range 8 {
		w.publish("transcode.completed", transcode, i, repeated(longKey("known"), 1000))
	}
	w.publish("transcode.completed", transcode, 8, repeated(longKey("refused"), 1000))
	w.publish("transcode.completed", transcode, 0, repeated(longKey("known"), 1000))
	w.start()
	w.applied()
	w.want("1 would give the file more than 8 MiB of keys and ids, the limit for one item",
		`SELECT id, cause FROM reaper.dead_letters`)
	w.want("full", `SELECT name FROM reaper.items WHERE large_bytes = octet_length(record::text)`)

	w.publish("file.deleted", `"file_id":"full","key":"t1/full"`)
	w.publish("file.deleted", `"file_id":"other","key":"t1/other"`)
	w.awaitStatus("other", "purged")
	w.awaitWait("full", "unreadable_event")
	o := w.operator()
	if err := o.Retry(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "8 MiB") {
		t.Fatalf("a retry gave %v", err)
	}
	w.must(o.Discard(t.Context(), 1))
	w.idle()
	w.wantKeys(longKey("refused"))
}

func TestAnUnreadableDeletionBlocksItsKeysForOtherFiles(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/own", "t1/shared", "t1/twice")
	for file, key := range map[string]string{"a": "own", "b": "shared", "d": "twice", "e": "twice"} {
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%s","size_bytes":"big"`, file, key)
	}
	w.applied()
	for file, key := range map[string]string{"a": "own", "c": "shared", "d": "twice"} {
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%s"`, file, key)
	}
	w.awaitStatus("a", "purged")
	w.awaitWait("c", "unreadable_event")
	w.awaitWait("d", "unreadable_event")
	w.wantKeys("t1/shared", "t1/twice")

	var others []int64
	w.must(w.db.Select(&others, `SELECT id FROM reaper.dead_letters WHERE file_id IN ('b', 'e')`))
	o := w.operator()
	for _, id := range others {
		w.must(o.Discard(t.Context(), id))
	}
	w.idle()
	w.wantKeys()
}

func TestAKeyThatIsTooDeepStillBlocksThePrefixesAboveIt(t *testing.T) {
	w := newWorld(t)
	w.start()
	deep := "t1/near/" + strings.Repeat("far/", 70) + "key"
	w.publish("file.created", `"file_id":"deep","key":%q`, deep)
	w.applied()
	w.want("key true", `SELECT field, cause LIKE '%has 73 segments; the limit is 64' FROM reaper.dead_letters`)
	w.bucket.Put(deep)
	const deletion = `"file_id":%[1]q,"key":"t1/%[1]s.jpg","derivatives":[{"prefix":%q}]`
	w.publish("file.deleted", deletion, "near", "t1/near/")
	w.publish("file.deleted", deletion, "far", "t1/near/"+strings.Repeat("far/", 30))
	w.publish("file.deleted", deletion, "apart", "t1/apart/")
	w.awaitStatus("apart", "purged")
	w.awaitWait("near", "unreadable_event")
	w.awaitWait("far", "unreadable_event")
	w.wantKeys(deep)

	// A listing may return such a key, and it is then deleted like any other.
	w.must(w.operator().Discard(t.Context(), 1))
	w.idle()
	w.wantKeys()
}

func TestACascadeGoesOnPastAFileThatATriggerRefuses(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put(numbered("t1/%d", 20)...)
	w.publishMany(20, "file.created", `"file_id":%[1]d,"key":"t1/%[1]d","project_id":"p"`)
	w.publish("file.created", `"file_id":"x","key":"t1/x","project_id":"q"`)
	w.applied()
	w.db.MustExec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not this one'; END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON reaper.audit FOR EACH ROW
		WHEN (NEW.detail->>'file_id' = '12') EXECUTE FUNCTION refuse()`)

	w.publish("project.deleted", `"project_id":"p"`)
	w.publish("project.deleted", `"project_id":"q"`)
	w.awaitRows("12", `SELECT file_id FROM reaper.file_status WHERE status <> 'purged'`)
	w.awaitRows("q", `SELECT detail->>'project_id' FROM reaper.audit WHERE action = 'project.purged'`)
	// Its last cleanup is asked again when nothing but the refused file is left.
	since := w.text(`SELECT now() + interval '1s'`)
	w.awaitRows("cascade", `SELECT reason FROM reaper.cleanups WHERE due_at > $1`, since)
	w.wantKeys("t1/12")
	status, err := w.operator().Reports().Status(t.Context())
	w.must(err)
	refused := status.Unsettled
	if status.Cascades != 1 || len(refused) != 1 || refused[0].Name != "12" ||
		!strings.Contains(refused[0].Error, "not this one") {
		t.Fatalf("the status shows %d cascades and %+v", status.Cascades, refused)
	}

	w.db.MustExec(`DROP TRIGGER refuse ON reaper.audit`)
	w.idle()
	w.wantKeys()
	w.want("file.purged; project.purged", `SELECT action FROM reaper.audit
		WHERE action = $1 AND detail->>'project_id' = 'p' OR action = $2 AND detail->>'file_id' = '12' ORDER BY id`,
		events.ReceiptProjectPurged, events.ReceiptFilePurged)
}

func TestReferrersFollowWhatItemsProtect(t *testing.T) {
	w := newWorld(t)
	w.start()
	db, err := store.Open(w.cfg.Database.URL, 1)
	w.must(err)
	defer db.Close()
	name := store.Place{Bucket: w.bucket.Name, Key: "t1/shared"}.Name()
	wantReferrers := func(want int) {
		t.Helper()
		found, err := db.Referrers(t.Context(), []int64{name - 1, name})
		if err != nil || len(found) != want {
			t.Fatalf("referrers: %v, %v; want %d", found, err, want)
		}
		w.want("", `(SELECT unnest(protects), id FROM reaper.items EXCEPT ALL TABLE reaper.protections)
			UNION (TABLE reaper.protections EXCEPT ALL SELECT unnest(protects), id FROM reaper.items)`)
	}
	w.publishMany(3, "file.created", `"file_id":%[1]d,"key":"t1/shared","derivatives":[{"key":"t1/%[1]d"}]`)
	w.applied()
	wantReferrers(2)
	for file, left := range []int{2, 1, 0} {
		w.publish("file.deleted", `"file_id":%d`, file)
		w.awaitStatus(fmt.Sprint(file), "purged")
		wantReferrers(left)
	}
	w.publish("file.created", `"file_id":0,"key":"t1/shared"`)
	w.awaitStatus("0", "active")
	wantReferrers(1)
}
