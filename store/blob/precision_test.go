package blob_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store/blob"
)

// putAt has MinIO date an object as told.
func putAt(t *testing.T, b *stacktest.TestBucket, key string, at time.Time) {
	t.Helper()
	options := minio.PutObjectOptions{Internal: minio.AdvancedPutOptions{SourceMTime: at}}
	_, err := b.Client.PutObject(t.Context(), b.Name, key, strings.NewReader("x"), 1, options)
	must(t, err)
}

// unnamed hides which store answers.
func unnamed(w http.ResponseWriter, r *http.Request, next http.Handler) {
	answer := httptest.NewRecorder()
	next.ServeHTTP(answer, r)
	maps.Copy(w.Header(), answer.Header())
	w.Header().Del("Server")
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
}

func TestMinIOsOnlyObjectKeepsItsMilliseconds(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	putAt(t, b, "whole", time.Now().Truncate(time.Second))
	page, _, err := direct(t, b).List(t.Context(), "whole", "", 1)
	must(t, err)
	if page[0].Resolution != time.Millisecond {
		t.Errorf("got %+v", page[0])
	}
}

func TestAWriteAtAWholeSecondKeepsItsMilliseconds(t *testing.T) {
	t.Parallel()
	second := time.Now().Truncate(time.Second)
	for fraction, want := range map[time.Duration]time.Duration{0: time.Second, 250 * time.Millisecond: time.Millisecond} {
		b := stacktest.Bucket(t)
		putAt(t, b, "whole", second)
		putAt(t, b, "other", second.Add(fraction))
		infrai := new(infraiServer).start(t)
		infrai.objects = map[string]time.Time{"whole": second, "other": second.Add(fraction)}

		// Each store is new, so this is the first object that it sees.
		for _, s := range []blob.Store{proxied(t, b, unnamed), openInfrai(t, infrai.url, infraiBucket)} {
			page, _, err := s.List(t.Context(), "whole", "", 1)
			must(t, err)
			if !page[0].Modified.Equal(second) || page[0].Resolution != want {
				t.Errorf("%T, beside a write at +%v: got %+v, want a resolution of %v", s, fraction, page[0], want)
			}
		}
		if got := versions(t, proxied(t, b, unnamed), "whole")[0].Resolution; got != want {
			t.Errorf("beside a write at +%v, a version has a resolution of %v, want %v", fraction, got, want)
		}
	}
}

func TestAStoreWithWholeSecondsIsSampledOnce(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	for i := range 20 {
		putAt(t, b, fmt.Sprintf("k%02d", i), time.Now().Truncate(time.Second))
	}
	var samples atomic.Int32
	s := proxied(t, b, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Get("prefix") == "" && samples.Add(1) == 1 {
			refuse(503, "SlowDown")(w, r, next)
			return
		}
		unnamed(w, r, next)
	})
	if _, _, err := s.List(t.Context(), "k00", "", 1); err == nil {
		t.Error("a sample that failed was taken for an answer")
	}
	for range 3 {
		page, _, err := s.List(t.Context(), "k00", "", 1)
		must(t, err)
		if page[0].Resolution != time.Second {
			t.Errorf("got %+v", page[0])
		}
	}
	if n := samples.Load(); n != 2 {
		t.Errorf("%d samples, want the one that failed and one more", n)
	}
}
