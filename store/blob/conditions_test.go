package blob_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store/blob"
)

const staleETag = "0123456789abcdef0123456789abcdef"

func seen(t *testing.T, s blob.Store, key string) blob.Target {
	t.Helper()
	o, found, err := s.Head(t.Context(), key)
	if !found || o.ETag == "" {
		t.Fatalf("head %q: %+v, %v", key, o, err)
	}
	return blob.Target{Key: key, ETag: o.ETag}
}

func wantChanged(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if !errors.Is(err, blob.ErrChanged) || failure(t, err).Unanswered {
			t.Errorf("got %v, want an answer that matches ErrChanged", err)
		}
	}
}

// conditionalDeletes runs in batches, and singly: a final space keeps a key out of a batch.
func conditionalDeletes(t *testing.T, f fixture) {
	for _, end := range []string{"<&>", " "} {
		same, changed, plain, twice := "same"+end, "changed"+end, "plain"+end, "twice"+end
		f.put(same, changed, plain, twice)
		errs := f.Delete(t.Context(), noHurry, []blob.Target{
			{Key: changed, ETag: staleETag}, {Key: twice, ETag: staleETag},
			{Key: plain}, seen(t, f, same), seen(t, f, twice),
		})
		must(t, errs[2:]...)
		if !f.conditions {
			must(t, errs...)
			f.want(t)
			continue
		}
		wantChanged(t, errs[0])
		if errs[1] != nil { // it may also have found the key gone
			wantChanged(t, errs[1])
		}
		f.want(t, changed)
		stale := []blob.Target{{Key: changed, ETag: "<&>"}, {Key: changed, ETag: staleETag}}
		wantChanged(t, f.Delete(t.Context(), noHurry, stale)...)
		must(t, f.Delete(t.Context(), noHurry, []blob.Target{seen(t, f, changed)})...)
		f.want(t)
	}
	// Only in a batch: to a single delete of a missing key, SeaweedFS answers 412.
	must(t, f.Delete(t.Context(), noHurry, []blob.Target{{Key: "missing", ETag: staleETag}})...)
}

// conditionsOnVersions shows that a condition is about the current version, and is dropped for a named one.
func conditionsOnVersions(t *testing.T, f fixture) {
	f.put("a")
	old := seen(t, f, "a")
	_, err := f.client.PutObject(t.Context(), f.name, "a", strings.NewReader("new"), 3, minio.PutObjectOptions{})
	must(t, err)
	all := versions(t, f, "a")
	if len(all) != 2 || !all[0].Latest || all[1].Latest || all[1].ETag != old.ETag {
		t.Fatalf("the versions are %+v, and the older has ETag %s", all, old.ETag)
	}
	if f.conditions {
		wantChanged(t, f.Delete(t.Context(), noHurry, []blob.Target{old})...)
	}
	must(t, f.Delete(t.Context(), noHurry, []blob.Target{{Key: "a", VersionID: all[1].VersionID, ETag: staleETag}})...)
	must(t, f.Delete(t.Context(), noHurry, []blob.Target{seen(t, f, "a")})...)
	if left := versions(t, f, "a"); len(left) != 2 || !left[0].DeleteMarker || !left[0].Latest || left[1].Latest {
		t.Errorf("want a marker over one version: %+v", left)
	}
}

// shape names a delete: "batch" or "single", with "+if" if it has a condition.
func shape(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	kind := map[string]string{http.MethodPost: "batch", http.MethodDelete: "single"}[r.Method]
	if r.Header.Get("If-Match") != "" || bytes.Contains(body, []byte("<ETag>")) {
		kind += "+if"
	}
	return kind
}

func refuse(status int, code string) intercept {
	return always(status, "<Error><Code>"+code+"</Code></Error>")
}

func TestOnlyARefusalOfTheFormTurnsConditionsOff(t *testing.T) {
	t.Parallel()
	lacking := refuse(501, "NotImplemented")
	perKey := always(200, "<DeleteResult><Error><Key>a</Key><Code>NotImplemented</Code></Error></DeleteResult>")
	for name, tc := range map[string]struct {
		refused []string
		with    intercept
		off     bool
		fails   bool
		want    string // the requests of two calls
	}{
		"accepted":   {want: "batch+if batch+if"},
		"turned off": {off: true, want: "batch batch"},
		"malformed":  {refused: []string{"batch+if"}, with: refuse(400, "MalformedXML"), want: "batch+if batch batch"},
		"lacking":    {refused: []string{"batch+if"}, with: lacking, want: "batch+if batch batch"},
		"for a key":  {refused: []string{"batch+if"}, with: perKey, want: "batch+if batch batch"},
		"no batches": {refused: []string{"batch+if", "batch"}, with: lacking, want: "batch+if batch single+if single+if"},
		"neither": {refused: []string{"batch+if", "batch", "single+if"}, with: lacking,
			want: "batch+if batch single+if single single"},
		"denied": {refused: []string{"batch+if"}, with: refuse(403, "AccessDenied"), fails: true,
			want: "batch+if batch+if"},
		"invalid": {refused: []string{"batch+if"}, with: refuse(400, "InvalidRequest"), fails: true,
			want: "batch+if batch+if"},
		"broken": {refused: []string{"batch+if"}, with: refuse(500, "InternalError"), fails: true,
			want: "batch+if batch+if"},
	} {
		b := stacktest.Bucket(t)
		var mu sync.Mutex
		var got []string
		endpoint := stacktest.Proxy(t, b.Endpoint, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			kind := shape(r)
			mu.Lock()
			got = append(got, kind)
			mu.Unlock()
			if slices.Contains(tc.refused, kind) {
				tc.with(w, r, next)
				return
			}
			next.ServeHTTP(w, r)
		})
		cfg := blob.S3Config{Endpoint: endpoint, AccessKey: b.AccessKey, SecretKey: b.SecretKey, Unconditional: tc.off}
		s, err := blob.NewS3(cfg, b.Name, blob.NewLimiter(1))
		must(t, err)
		for range 2 {
			b.Put("a")
			err := s.Delete(t.Context(), noHurry, []blob.Target{{Key: "a", ETag: staleETag}})[0]
			if (err != nil) != tc.fails || b.Has("a") != tc.fails {
				t.Errorf("%s: got %v", name, err)
			}
		}
		mu.Lock()
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s: sent %q, want %q", name, got, tc.want)
		}
		mu.Unlock()
	}
}

func TestAConflictIsAChangeOnlyUnderACondition(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	all := []blob.Target{{Key: "a", ETag: staleETag}, {Key: "a ", ETag: staleETag}, {Key: "b"}}
	for status, code := range map[int]string{412: "PreconditionFailed", 409: "ConditionalRequestConflict"} {
		for _, f := range []intercept{refuse(status, code), always(status, "")} {
			errs := proxied(t, b, f).Delete(t.Context(), noHurry, all)
			wantChanged(t, errs[:2]...)
			if errors.Is(failure(t, errs[2]), blob.ErrChanged) {
				t.Errorf("a plain delete got %v", errs[2])
			}
		}
		perKey := always(200, "<DeleteResult><Error><Key>a</Key><Code>"+code+"</Code></Error></DeleteResult>")
		wantChanged(t, proxied(t, b, perKey).Delete(t.Context(), noHurry, all[:1])...)
	}
}

func TestABare404ConfirmsAConditionalDeleteIfTheBucketExists(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	endpoint := stacktest.Proxy(t, b.Endpoint, only(http.MethodDelete, always(404, "")))
	for bucket, gone := range map[string]bool{b.Name: true, "no-such-bucket": false} {
		s := connect(t, b, endpoint, bucket, blob.NewLimiter(1))
		err := s.Delete(t.Context(), noHurry, []blob.Target{{Key: "a ", ETag: staleETag}})[0]
		if (err == nil) != gone {
			t.Errorf("in bucket %s: %v", bucket, err)
		}
	}
}
