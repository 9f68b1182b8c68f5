package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/lifecycle"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
)

// answerBucketCall answers the requests for some of a bucket's settings in MinIO's place.
func (w *world) answerBucketCall(status int, body string, queries ...string) {
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if !slices.ContainsFunc(queries, r.URL.Query().Has) {
			next.ServeHTTP(rw, r)
			return
		}
		rw.WriteHeader(status)
		fmt.Fprint(rw, body)
	})
}

func (w *world) doctorWithVersions(setting string) diagnosis {
	w.t.Helper()
	w.cfg.Buckets[0].Versions = setting
	return w.doctor()
}

func TestDoctorOnAPlainBucket(t *testing.T) {
	w := newWorld(t)
	w.doctorWithVersions("erase").works().has("bucket/delete ok", "for good").has("bucket/versioning ok", "off").has("bucket/object_lock ok", "off").
		has("bucket/lifecycle ok", "No lifecycle rule").has("bucket/replication ok", "No replication").has("bucket/uploads warning", "")
	w.cfg.Buckets[0].Sweep.Every, w.cfg.Buckets[0].Sweep.Apply = time.Hour, true
	w.doctor().lacks("bucket", " warning: ")
	w.cfg.Buckets[0].Name = "absent"
	w.doctor().has("bucket absent/connection error", "NoSuchBucket")
}

func TestDoctorOnAVersionedBucket(t *testing.T) {
	w := newWorld(t, stacktest.Versioned)
	w.doctorWithVersions("keep").has("bucket/delete ok", "every version stays").has("bucket/versioning warning", "frees no space")
	w.doctorWithVersions("on_request").has("bucket/delete ok", "with erase: true it removes every version")
	w.doctorWithVersions("erase").works().has("bucket/delete ok", "removes every version").has("bucket/versioning ok", "no version outlives")

	w.answerBucketCall(http.StatusForbidden, `<Error><Code>AccessDenied</Code></Error>`, "versions")
	w.doctorWithVersions("erase").has("bucket/versioning error", "cannot be listed")
	w.doctorWithVersions("keep").works()
	w.answerBucketCall(http.StatusOK, `<VersioningConfiguration><Status>Enabled</Status><MfaDelete>Enabled</MfaDelete></VersioningConfiguration>`, "versioning")
	w.doctorWithVersions("erase").has("bucket/versioning error", "MFA")
	w.doctorWithVersions("keep").works()

	w.inject(nil)
	w.must(w.bucket.Client.SetBucketVersioning(t.Context(), w.bucket.Name,
		minio.BucketVersioningConfiguration{Status: minio.Enabled, ExcludedPrefixes: []minio.ExcludedPrefix{{Prefix: "t1/"}}}))
	w.doctor().has("bucket/versioning warning", "No versions are kept under t1/")
	w.must(w.bucket.Client.SuspendVersioning(t.Context(), w.bucket.Name))
	w.doctor().has("bucket/delete ok", "null version").has("bucket/versioning warning", "suspended")
}

func TestDoctorOnALockedBucketOnlyReads(t *testing.T) {
	w := newWorld(t, stacktest.Locked)
	w.bucket.Put("t1/a")
	w.must(w.bucket.Client.SetObjectLockConfig(t.Context(), w.bucket.Name, new(minio.Governance), new(uint(30)), new(minio.Days)))
	var reads atomic.Int64
	w.inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if reads.Add(1); r.Method != http.MethodGet {
			t.Errorf("storage was sent %s %s", r.Method, r.URL)
		}
		next.ServeHTTP(rw, r)
	})
	w.doctorWithVersions("keep").has("bucket/object_lock ok", "30 days in governance mode")
	w.doctorWithVersions("erase").works().has("bucket/object_lock warning", "an erasure waits").has("bucket/delete ok", "waits until no version of the key is locked")
	if w.wantKeys("t1/a"); reads.Load() == 0 {
		t.Error("no request passed the proxy")
	}
}

func TestDoctorReadsLifecycleRules(t *testing.T) {
	w := newWorld(t, stacktest.Versioned)
	w.cfg.Buckets[0].Namespace = "media/{tenant}/"
	ruled := func(r lifecycle.Rule) diagnosis {
		if r.ID = "r"; r.Status == "" {
			r.Status = "Enabled"
		}
		w.must(w.bucket.Client.SetBucketLifecycle(t.Context(), w.bucket.Name, &lifecycle.Configuration{Rules: []lifecycle.Rule{r}}))
		return w.doctor().works()
	}
	month, inside := lifecycle.Expiration{Days: 30}, lifecycle.Filter{Prefix: "media/t1/"}
	ruled(lifecycle.Rule{Expiration: month, RuleFilter: inside}).has("bucket/lifecycle warning", `"media/t1/") deletes current objects after 30 days`).lacks("bucket/lifecycle ok", "")
	ruled(lifecycle.Rule{Expiration: lifecycle.Expiration{Date: lifecycle.ExpirationDate{Time: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}}}).has("bucket/lifecycle warning", "from 2100-01-01")
	ruled(lifecycle.Rule{Expiration: month, RuleFilter: lifecycle.Filter{Prefix: "logs/"}}).lacks("bucket/lifecycle warning", "")
	ruled(lifecycle.Rule{Expiration: month, Status: "Disabled"}).lacks("bucket/lifecycle warning", "")

	week := lifecycle.NoncurrentVersionExpiration{NoncurrentDays: 7}
	ruled(lifecycle.Rule{NoncurrentVersionExpiration: week}).has("bucket/versioning ok", "after 7 days").lacks("bucket/lifecycle warning", "")
	ruled(lifecycle.Rule{NoncurrentVersionExpiration: week, RuleFilter: inside}).has("bucket/versioning warning", "")
	ruled(lifecycle.Rule{NoncurrentVersionExpiration: week, RuleFilter: lifecycle.Filter{Tag: lifecycle.Tag{Key: "k", Value: "v"}}}).has("bucket/versioning warning", "")
	week.NewerNoncurrentVersions = 2
	ruled(lifecycle.Rule{NoncurrentVersionExpiration: week}).has("bucket/versioning warning", "").has("bucket/lifecycle ok", "but for the newest 2")

	// MinIO does not store this action.
	w.answerBucketCall(http.StatusOK, `<LifecycleConfiguration><Rule><ID>r</ID><Status>Enabled</Status><AbortIncompleteMultipartUpload>
		<DaysAfterInitiation>1</DaysAfterInitiation></AbortIncompleteMultipartUpload></Rule></LifecycleConfiguration>`, "lifecycle")
	w.doctor().has("bucket/uploads ok", "after 1 day")
	w.cfg.Retention.UploadSafety = 25 * time.Hour
	w.doctor().has("bucket/uploads warning", "retention.upload_safety")
}

func TestDoctorReadsReplicationRules(t *testing.T) {
	w := newWorld(t, stacktest.Versioned)
	for _, c := range []struct{ versions, rule, markers, deletes, start, has string }{
		{"keep", "Enabled", "Disabled", "Disabled", "warning", "may stay readable"},
		{"keep", "Enabled", "Enabled", "Disabled", "ok", "passes on delete markers"},
		{"on_request", "Enabled", "Enabled", "Disabled", "warning", "an erased file stays"},
		{"erase", "Enabled", "Disabled", "Enabled", "ok", "deletion of versions"},
		{"erase", "Disabled", "Disabled", "Disabled", "ok", "No replication"},
	} {
		w.answerBucketCall(http.StatusOK, fmt.Sprintf(`<ReplicationConfiguration><Rule><ID>r</ID><Status>%s</Status>
			<DeleteMarkerReplication><Status>%s</Status></DeleteMarkerReplication><DeleteReplication><Status>%s</Status></DeleteReplication>
			<Destination><Bucket>arn:aws:s3:::copy</Bucket></Destination></Rule></ReplicationConfiguration>`, c.rule, c.markers, c.deletes), "replication")
		w.doctorWithVersions(c.versions).works().has("bucket/replication "+c.start, c.has)
	}
}

func TestDoctorNeverTakesARefusalForNone(t *testing.T) {
	w := newWorld(t)
	cannotTell := func(why string, checks ...string) diagnosis {
		t.Helper()
		d := w.doctor().works()
		for _, check := range checks {
			d.has("bucket/"+check+" warning: Cannot tell", why).lacks("bucket/"+check+" ok", "")
		}
		return d
	}
	queries, checks := []string{"versioning", "object-lock", "lifecycle", "replication"}, []string{"versioning", "object_lock", "lifecycle", "replication"}
	w.answerBucketCall(http.StatusForbidden, `<Error><Code>AccessDenied</Code></Error>`, queries...)
	cannotTell("may not ask", checks...).has("bucket/delete warning", "Cannot tell")
	w.answerBucketCall(http.StatusNotImplemented, `<Error><Code>NotImplemented</Code></Error>`, queries...)
	cannotTell("does not support", checks...).has("bucket/delete warning", "cannot tell")
	w.answerBucketCall(http.StatusOK, `<ListBucketResult/>`, queries[1:]...)
	cannotTell("does not support", checks[1:]...)
	w.answerBucketCall(http.StatusNotFound, "", queries[1:]...)
	cannotTell("HTTP 404", checks[1:]...)
	w.answerBucketCall(http.StatusInternalServerError, "", "versioning")
	w.doctor().has("bucket/versioning error", "HTTP 500")

	w.answerBucketCall(http.StatusOK, `{"ok":true,"data":{"items":[]}}`, "limit")
	w.cfg.Buckets[0].Provider, w.cfg.Infrai.Endpoint, w.cfg.Infrai.APIKey = "infrai", w.cfg.S3.Endpoint, "key"
	cannotTell("does not support", checks...).has("clocks/host_storage ok", "Infrai")
}
