package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/events"
)

const waiting = `SELECT i.name, c.reason FROM reaper.cleanups c JOIN reaper.items i ON i.id = c.item_id ORDER BY 1`

func TestHoldsStopEveryWayToDelete(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/held", "t1/p1", "t1/p2", "t1/avatar", "t1/tmp", "t1/unregistered")
	w.publish("hold.placed", `"hold_id":"on-file","file_id":"held"`)
	w.publish("hold.placed", `"hold_id":"on-project","project_id":"p1"`)
	w.publish("file.created", `"file_id":"held","key":"t1/held","project_id":"p2"`)
	w.publish("file.deleted", `"file_id":"f1","key":"t1/p1","project_id":"p1"`)
	w.publish("file.deleted", `"file_id":"f2","key":"t1/p2","project_id":"p2"`)
	w.publish("object.superseded", `"key":"t1/avatar"`)
	w.publish("upload.abandoned", `"upload_id":"u","staging_key":"t1/tmp"`)
	w.awaitStatus("f2", "purged")
	w.publish("tenant.deleted", "")
	w.awaitRows("5", `SELECT count(*) FROM reaper.cleanups WHERE reason = 'hold'`)
	w.wantKeys("t1/held", "t1/p1", "t1/avatar", "t1/tmp", "t1/unregistered")

	w.publish("hold.released", `"hold_id":"on-project"`)
	w.awaitRows(" hold; held hold", waiting)
	w.wantKeys("t1/held", "t1/unregistered")
	w.publish("hold.released", `"hold_id":"on-file"`)
	w.idle()
	w.wantKeys()
}

func TestSnapshotKeepsWhatItCanNameUntilItExpires(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.bucket.Put("t1/old", "t1/new", "t1/lost")
	w.publish("snapshot.taken", `"tenant_id":"*","snapshot_id":"s1","taken_at":%s`, stamp(-time.Hour))
	w.publish("file.created", `"file_id":"gone","key":"t1/gone"`)
	w.publish("file.deleted", `"file_id":"old","key":"t1/old"`)
	w.publish("file.deleted", `"file_id":"new","key":"t1/new","created_at":%s`, stamp(-time.Minute))
	w.awaitRows("old snapshot", waiting)
	w.awaitStatus("new", "purged")
	v, err := w.operator().VerifySnapshot(t.Context(), "", "s1")
	if err != nil || v.Checked != 2 || len(v.Problems) != 1 || v.Problems[0].Key != "t1/gone" || v.Problems[0].Problem != "missing" {
		t.Fatalf("%+v, %v", v, err)
	}

	w.publish("snapshot.taken", `"snapshot_id":"later"`)
	w.publish("snapshot.expired", `"tenant_id":"*","snapshot_id":"s1"`)
	w.idle()
	w.wantKeys("t1/lost")
}

func TestStaleCatalogAndBackupWindow(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.SnapshotMaxAge, w.cfg.Retention.Backup = time.Hour, time.Hour
	first := w.start()
	w.publish("file.deleted", `"file_id":"a","key":"t1/a"`)
	w.awaitRows("true", `SELECT detail ~ 'retention.backup' FROM reaper.cleanups`)
	first.stop()
	w.cfg.Retention.Backup = 0
	w.start()
	w.awaitRows("true", `SELECT detail ~ 'snapshot_max_age' FROM reaper.cleanups`)
	w.publish("snapshot.taken", `"tenant_id":"*","snapshot_id":"s"`)
	w.awaitStatus("a", "purged")
}

func TestSnapshotRestoreTakesBackLaterDeletions(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.Grace = time.Hour
	w.start()
	w.publish("share.created", `"file_id":"after","share_id":"s"`)
	w.publish("file.deleted", `"file_id":"before","key":"t1/a"`)
	w.publish("snapshot.taken", `"snapshot_id":"s1"`)
	w.publish("file.deleted", `"file_id":"after","key":"t1/b"`)
	w.publish("file.deleted", `"file_id":"erased","key":"t1/c","erase":true`)
	w.publish("object.superseded", `"key":"t1/avatar"`)
	w.applied()
	w.publish("snapshot.restored", `"snapshot_id":"s1"`)
	w.publish("file.deleted", `"file_id":"later","key":"t1/d"`)
	w.awaitRows("before grace; erased grace; later grace", waiting)
	w.receipt(events.ReceiptFileRestored, "after")
	w.want("s", `SELECT share_id FROM reaper.live_shares`)
}

func TestProjectAndTenantDeletion(t *testing.T) {
	w := newWorld(t)
	w.cfg.Buckets[0].UniqueKeys = true
	w.start()
	w.bucket.Put("t1/0", "t1/shared", "t1/stray", "t1/tmp", "t10/a")
	w.publishMany(1200, "file.created", `"file_id":%[1]d,"key":"t1/%[1]d","project_id":"p","size_bytes":1`)
	w.publish("file.created", `"file_id":"twin","key":"t1/shared","project_id":"p"`)
	w.publish("file.created", `"file_id":"other","key":"t1/shared","project_id":"q"`)
	w.publish("share.created", `"file_id":0,"share_id":"s"`)
	w.publish("upload.started", `"upload_id":"u","staging_key":"t1/tmp","reserved_bytes":5`)
	statuses := `SELECT status, count(*) FROM reaper.file_status GROUP BY 1 ORDER BY 1`

	w.publish("project.deleted", `"project_id":"p","grace":"1h"`)
	w.publish("file.deleted", `"file_id":1,"grace":"2h"`)
	w.publish("file.restored", `"file_id":2`) // clears only the file's own cause, and it has none
	w.awaitRows("active 1; soft_deleted 1201", statuses)
	w.want("", `SELECT share_id FROM reaper.live_shares`)
	w.publish("project.restored", `"project_id":"p","shares":true`)
	w.awaitRows("active 1201; soft_deleted 1", statuses)
	w.want("s", `SELECT share_id FROM reaper.live_shares`)

	w.publish("project.deleted", `"project_id":"p","grace":"0s"`)
	w.wantKept(w.receipt(events.ReceiptProjectPurged, ""), "t1/shared referenced")
	w.want("active 1; purged 1201", statuses)
	w.bucket.Put("t1/late")
	w.publish("file.created", `"file_id":"late","key":"t1/late","project_id":"p"`)
	w.awaitWait("late", "name_reused")

	w.publish("tenant.deleted", "")
	if r := w.receipt(events.ReceiptTenantPurged, ""); r.Recoverable || r.ObjectsDeleted != 1 {
		t.Fatalf("%+v", r.Outcome)
	}
	w.wantKeys("t10/a")
	w.want("0 0 0", usageOf)
}

func TestLateRegistrationInADeletedTenantIsNoRewrite(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.UploadSafety = time.Hour
	w.start()
	w.publish("tenant.deleted", "")
	w.receipt(events.ReceiptTenantPurged, "")
	w.bucket.Put("t1/late")
	w.publish("file.created", `"file_id":"late","key":"t1/late"`)
	w.awaitStatus("late", "purged")
	w.wantKeys()

	w.publish("tenant.restored", "")
	w.publish("file.created", `"file_id":"back","key":"t1/back"`)
	w.publish("share.created", `"file_id":"back","share_id":"s"`)
	w.idle()
	w.want("active", statusOf, "back")
	w.want("s", `SELECT share_id FROM reaper.live_shares`)
}

func (w *world) versions() (all []string) {
	for o := range w.bucket.Client.ListObjects(w.t.Context(), w.bucket.Name, minio.ListObjectsOptions{Recursive: true, WithVersions: true}) {
		w.must(o.Err)
		if !o.IsDeleteMarker {
			all = append(all, o.Key)
		} else {
			all = append(all, o.Key+" marker")
		}
	}
	return all
}

func TestVersions(t *testing.T) {
	kept := "[t1/a marker t1/a t1/a t1/a2 t1/hls/a/0 marker t1/hls/a/0]"
	for _, c := range []struct {
		setting string
		erase   bool
		left    string
	}{{"keep", true, kept}, {"on_request", false, kept}, {"on_request", true, "[t1/a2]"}, {"erase", false, "[t1/a2]"}} {
		t.Run(fmt.Sprint(c.setting, c.erase), func(t *testing.T) {
			w := newWorld(t, stacktest.Versioned)
			w.cfg.Buckets[0].Versions = c.setting
			w.start()
			w.bucket.Put("t1/a", "t1/a2", "t1/hls/a/0")
			w.bucket.Put("t1/a")
			w.publish("file.deleted", `"file_id":"a","key":"t1/a","derivatives":[{"prefix":"t1/hls/a"}],"erase":%t`, c.erase)
			r := w.receipt(events.ReceiptFilePurged, "a")
			if left := fmt.Sprint(w.versions()); left != c.left || r.Recoverable != (c.left == kept) {
				t.Fatalf("left %s, recoverable %t", left, r.Recoverable)
			}
		})
	}
}

func TestErasureSparesANewerVersionBehindAMarker(t *testing.T) {
	w := newWorld(t, stacktest.Versioned)
	w.cfg.Buckets[0].Versions = "erase"
	w.start()
	deleted := stamp(0)
	tick()
	w.bucket.Put("t1/a")
	w.must(w.bucket.Client.RemoveObject(t.Context(), w.bucket.Name, "t1/a", minio.RemoveObjectOptions{}))
	w.publish("file.deleted", `"file_id":"a","key":"t1/a","time":%s`, deleted)
	w.wantKept(w.receipt(events.ReceiptFilePurged, "a"), "t1/a rewritten")
	if left := fmt.Sprint(w.versions()); left != "[t1/a marker t1/a]" {
		t.Fatal(left)
	}
}

func TestLockedVersionsAreNeverReportedErased(t *testing.T) {
	w := newWorld(t, stacktest.Locked)
	w.cfg.Buckets[0].Versions = "on_request"
	w.start()
	w.bucket.Put("t1/retained", "t1/held", "t1/held.thumb", "t1/plain")
	s3, name := w.bucket.Client, w.bucket.Name
	legalHold := func(key string, status minio.LegalHoldStatus) {
		w.must(s3.PutObjectLegalHold(t.Context(), name, key, minio.PutObjectLegalHoldOptions{Status: &status}))
	}
	legalHold("t1/held", minio.LegalHoldEnabled)
	legalHold("t1/plain", minio.LegalHoldEnabled)
	until := time.Now().Add(6 * time.Second)
	w.must(s3.PutObjectRetention(t.Context(), name, "t1/retained", minio.PutObjectRetentionOptions{Mode: new(minio.Governance), RetainUntilDate: &until}))
	w.publish("file.deleted", `"file_id":"retained","key":"t1/retained","erase":true`)
	w.publish("file.deleted", `"file_id":"held","key":"t1/held","derivatives":[{"key":"t1/held.thumb"}],"erase":true`)
	w.publish("file.deleted", `"file_id":"plain","key":"t1/plain"`)
	w.awaitRows("held object_lock; retained object_lock", waiting)
	if r := w.receipt(events.ReceiptFilePurged, "plain"); !r.Recoverable {
		t.Fatal("a marker over a locked version was reported as not recoverable")
	}
	w.want("soft_deleted", statusOf, "held")
	if !w.bucket.Has("t1/held.thumb") {
		t.Fatal("a derivative went while its primary object was locked")
	}
	legalHold("t1/held", minio.LegalHoldDisabled)
	w.idle()
	if left := fmt.Sprint(w.versions()); left != "[t1/plain marker t1/plain]" {
		t.Fatal(left)
	}
}

func TestReleaseThatNamesAFileEndsOnlyThatPlacement(t *testing.T) {
	w := newWorld(t)
	w.start()
	for _, file := range []string{"a", "b"} {
		w.publish("hold.placed", `"hold_id":"case","file_id":%q`, file)
		w.publish("file.deleted", `"file_id":%q,"key":"t1/%[1]s"`, file)
	}
	w.awaitRows("a hold; b hold", waiting)
	w.publish("hold.released", `"hold_id":"case","file_id":"a"`)
	w.awaitRows("b hold", waiting)
	w.publish("hold.released", `"hold_id":"case"`)
	w.idle()
}

func TestOneTenantRestoredFromASnapshotOfAll(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.Grace = time.Hour
	w.start()
	w.publish("file.deleted", `"file_id":"before","key":"t1/a"`)
	w.publish("snapshot.taken", `"tenant_id":"*","snapshot_id":"s"`)
	w.publish("file.deleted", `"file_id":"after","key":"t1/b"`)
	w.publish("snapshot.restored", `"snapshot_id":"s"`)
	w.applied()
	w.awaitRows("0", `SELECT count(*) FROM reaper.cascades`)
	w.want("before grace", waiting)
}

func TestProjectReceiptWaitsForItsUploads(t *testing.T) {
	w := newWorld(t)
	w.cfg.Retention.UploadSafety = time.Hour
	w.start()
	w.publish("file.created", `"file_id":"f","key":"t1/f","project_id":"p"`)
	w.publish("upload.started", `"upload_id":"u","file_id":"f","staging_key":"t1/tmp","reserved_bytes":1`)
	w.publish("project.deleted", `"project_id":"p"`)
	w.awaitRows("p cascade; u grace", waiting)
	w.awaitStatus("f", "purged")
	// The project is asked again after its file has gone, and still waits.
	w.awaitRows("true", `SELECT due_at > (SELECT purged_at FROM reaper.file_status) + interval '2s' FROM reaper.cleanups WHERE reason = 'cascade'`)
}
