package blob_test

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store/blob"
)

const entry = `<Key>p/a</Key><LastModified>2026-01-02T03:04:05.000Z</LastModified>`

func TestVersionsSurviveDeletingEachPage(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t, stacktest.Versioned)
	// With three entries a key, pages end in the middle of one.
	keys := numbered("p/", 700)
	b.Put(append(keys, "q")...)
	b.Put(keys...)
	s := connect(t, b, b.Endpoint, b.Name, blob.NewLimiter(1))
	must(t, s.Delete(t.Context(), noHurry, targets(keys...))...)

	var total, markers int
	var all []blob.Target
	for page, err := range s.Versions(t.Context(), "p/") {
		must(t, err)
		all = all[:0]
		for _, o := range page {
			all = append(all, blob.Target{Key: o.Key, VersionID: o.VersionID})
			if total++; o.DeleteMarker {
				markers++
			}
		}
		must(t, s.Delete(t.Context(), noHurry, all)...)
	}
	if left := versions(t, s, ""); total != 2100 || markers != 700 || len(left) != 1 {
		t.Errorf("saw %d versions and %d markers, and left %d", total, markers, len(left))
	}
	must(t, s.Delete(t.Context(), noHurry, all[:2])...) // already gone
}

func TestTimesBracketTheWrite(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	before := time.Now()
	b.Put("a", "ab")
	after := time.Now()
	s := direct(t, b)
	head, found, err := s.Head(t.Context(), "a")
	must(t, err)
	page, more, err := s.List(t.Context(), "a", "", 1)
	must(t, err)
	if !found || !more || len(page) != 1 || head.Resolution != time.Second {
		t.Fatalf("head %+v, page %+v, more %v", head, page, more)
	}
	for _, o := range []blob.Object{head, page[0]} {
		if o.Size != 1 || o.Modified.After(after) || !o.Modified.Add(o.Resolution).After(before) {
			t.Errorf("%+v was written between %v and %v", o, before, after)
		}
	}
}

func TestMillisecondsCountOnceTheStoreShowsThem(t *testing.T) {
	t.Parallel()
	s := proxied(t, stacktest.Bucket(t), func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		key := cmp.Or(r.URL.Query().Get("prefix"), "000")
		always(200, `<ListBucketResult><Contents><Key>`+key+`</Key><LastModified>2026-01-02T03:04:05.`+key+`Z</LastModified></Contents></ListBucketResult>`)(w, r, nil)
	})
	var got []time.Duration
	for _, fraction := range []string{"000", "250", "000"} {
		page, _, err := s.List(t.Context(), fraction, "", 10)
		must(t, err)
		got = append(got, page[0].Resolution)
	}
	if !slices.Equal(got, []time.Duration{time.Second, time.Millisecond, time.Millisecond}) {
		t.Errorf("resolutions %v", got)
	}
}

func TestAnEmptyPageWithATokenIsFollowed(t *testing.T) {
	t.Parallel()
	s := proxied(t, stacktest.Bucket(t), func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		body := `<IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>`
		if r.URL.Query().Has("continuation-token") {
			body = `<Contents>` + entry + `</Contents>`
		}
		always(200, `<ListBucketResult>`+body+`</ListBucketResult>`)(w, r, nil)
	})
	if page, more, err := s.List(t.Context(), "p/", "", 10); len(page) != 1 || more || err != nil {
		t.Errorf("got %+v, %v, %v", page, more, err)
	}
}

func TestAWrongListingIsAnError(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	const more = `<IsTruncated>true</IsTruncated>`
	const token = more + `<NextContinuationToken>t</NextContinuationToken>`
	for _, tc := range []struct{ name, call, root, body string }{
		{"no token", "List", "ListBucketResult", more},
		{"same token", "List", "ListBucketResult", token},
		{"same page", "List", "ListBucketResult", token + `<Contents>` + entry + `</Contents>`},
		{"other prefix", "List", "ListBucketResult", `<Contents><Key>q</Key><LastModified>2026-01-02T03:04:05Z</LastModified></Contents>`},
		{"no time", "List", "ListBucketResult", `<Contents><Key>p/b</Key></Contents>`},
		{"same versions", "Versions", "ListVersionsResult", more + `<NextKeyMarker>p/a</NextKeyMarker><Version>` + entry + `</Version>`},
		{"same uploads", "Uploads", "ListMultipartUploadsResult", more},
		{"same parts", "LastPart", "ListPartsResult", more},
	} {
		s := proxied(t, b, always(200, "<"+tc.root+">"+tc.body+"</"+tc.root+">"))
		if err := calls[tc.call](t.Context(), s); err == nil || errors.Is(err, blob.ErrUnsupported) || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", tc.name, err)
		}
	}
}

func TestVersioned(t *testing.T) {
	t.Parallel()
	plain, enabled, suspended := stacktest.Bucket(t), stacktest.Bucket(t, stacktest.Versioned), stacktest.Bucket(t, stacktest.Versioned)
	must(t, suspended.Client.SuspendVersioning(t.Context(), suspended.Name))
	lacking := proxied(t, enabled, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("versioning") {
			w.WriteHeader(http.StatusNotImplemented)
			return
		}
		next.ServeHTTP(w, r)
	})
	want := []bool{false, true, true, false}
	for i, s := range []*blob.S3{direct(t, plain), direct(t, enabled), direct(t, suspended), lacking} {
		if got, err := s.Versioned(t.Context()); got != want[i] || err != nil {
			t.Errorf("store %d: got %v, %v", i, got, err)
		}
	}
}
