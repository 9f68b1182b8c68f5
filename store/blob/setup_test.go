package blob_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store/blob"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

type intercept = func(w http.ResponseWriter, r *http.Request, next http.Handler)

func connect(t *testing.T, b *stacktest.TestBucket, endpoint, bucket string, limit *blob.Limiter) *blob.S3 {
	t.Helper()
	s, err := blob.NewS3(blob.S3Config{Endpoint: endpoint, AccessKey: b.AccessKey, SecretKey: b.SecretKey}, bucket, limit)
	must(t, err)
	return s
}

func direct(t *testing.T, b *stacktest.TestBucket) *blob.S3 {
	t.Helper()
	return connect(t, b, b.Endpoint, b.Name, blob.NewLimiter(4))
}

func proxied(t *testing.T, b *stacktest.TestBucket, f intercept) *blob.S3 {
	t.Helper()
	return connect(t, b, stacktest.Proxy(t, b.Endpoint, f), b.Name, blob.NewLimiter(4))
}

func always(status int, body string) intercept {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// only hands f the requests of one method, and passes on the rest.
func only(method string, f intercept) intercept {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == method {
			f(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func failure(t *testing.T, err error) *blob.Error {
	t.Helper()
	e, ok := errors.AsType[*blob.Error](err)
	if !ok {
		t.Fatalf("got %v, want a *blob.Error", err)
	}
	return e
}

// noHurry lets Delete send every request.
var noHurry = time.Now().Add(time.Hour)

func targets(keys ...string) []blob.Target {
	out := make([]blob.Target, len(keys))
	for i, key := range keys {
		out[i].Key = key
	}
	return out
}

func numbered(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("%s%05d", prefix, i)
	}
	return keys
}

func wantKeys(t *testing.T, b *stacktest.TestBucket, want ...string) {
	t.Helper()
	if got := b.Keys(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("the bucket holds %q, want %q", got, want)
	}
}

func versions(t *testing.T, s blob.Store, prefix string) (all []blob.Object) {
	t.Helper()
	for page, err := range s.Versions(t.Context(), prefix) {
		must(t, err)
		all = append(all, page...)
	}
	return all
}
