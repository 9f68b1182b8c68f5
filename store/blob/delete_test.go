package blob_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store/blob"
)

func TestThousandsOfKeysTakeThreeRequestsEachWay(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	keys := numbered("hls/1/", 2500)
	b.Put(append(keys, "hls/10/a")...)
	var requests atomic.Int32
	s := proxied(t, b, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		requests.Add(1)
		next.ServeHTTP(w, r)
	})

	var got []string
	for after, more := "", true; more; after = got[len(got)-1] {
		page, m, err := s.List(t.Context(), "hls/1/", after, 1000)
		must(t, err)
		for _, o := range page {
			got = append(got, o.Key)
		}
		more = m
	}
	if n := requests.Swap(0); !slices.Equal(got, keys) || n != 3 {
		t.Fatalf("listed %d keys in %d requests", len(got), n)
	}
	must(t, s.Delete(t.Context(), noHurry, targets(append(got, got[0], "missing")...))...)
	if n := requests.Load(); n != 3 {
		t.Errorf("deleted in %d requests", n)
	}
	wantKeys(t, b, "hls/10/a")
}

func TestOtherSpellingsNeverReachAKey(t *testing.T) {
	t.Parallel()
	for _, options := range [][]stacktest.BucketOption{nil, {stacktest.Versioned}} {
		b := stacktest.Bucket(t, options...)
		b.Put("a/b", "a/\uFFFD", "d/")
		s := direct(t, b)
		version := versions(t, s, "a/b")[0].VersionID
		for _, key := range []string{
			"a//b", "a/./b", "/a/b", "//a/b", "a/x/../b", "./a/b", "a/b/", "a/b/.", "a/b//", `a\b`, `a\.\b`,
			" a/b", "a/b ", "a/ b", "a/b\r", "a/b\n", "a/\x01", "a/\uFFFE", "a%2Fb", "a/b?x", "a/b#x", "d", "d//", "d__XLDIR__", "/", " ",
		} {
			if _, found, err := s.Head(t.Context(), key); found || err != nil {
				t.Errorf("Head(%q): found %v, %v", key, found, err)
			}
			if err := errors.Join(s.Delete(t.Context(), noHurry, []blob.Target{{Key: key}, {Key: key, VersionID: version}})...); err != nil {
				t.Errorf("a missing key is not a success: %v", err)
			}
			wantKeys(t, b, "a/b", "a/\uFFFD", "d/")
		}
		for i, err := range s.Delete(t.Context(), noHurry, targets("", "a/\xff", strings.Repeat("k", 1025))) {
			if failure(t, err).Unanswered {
				t.Errorf("key %d was sent", i)
			}
		}
		wantKeys(t, b, "a/b", "a/\uFFFD", "d/")
	}
}

func TestAwkwardKeysAreListedAndDeletedAsThemselves(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	keys := []string{"k/plain", "k/a\x01b", "k/a\rb", "k/a\tb", "k/a ", " k/a", `k\a`, "k/\uFFFF", "k/a+b c", "k/%41", `k/<&">`, "k/é"}
	others := []string{"k/a", "k/a\nb", "k/a\uFFFDb", "k/A", "k/a b c", "k/e\u0301"}
	b.Put(slices.Concat(keys, others)...)
	s := direct(t, b)
	page, _, err := s.List(t.Context(), "", "", 100)
	must(t, err)
	for _, key := range keys {
		if !slices.ContainsFunc(page, func(o blob.Object) bool { return o.Key == key }) {
			t.Errorf("%q is not listed", key)
		}
	}
	must(t, s.Delete(t.Context(), noHurry, targets(keys...))...)
	wantKeys(t, b, others...)
}

func TestAFolderMarkerGoesAlone(t *testing.T) {
	t.Parallel()
	for _, options := range [][]stacktest.BucketOption{nil, {stacktest.Versioned}} {
		for _, other := range []string{"a/b", "a/b/c"} {
			b := stacktest.Bucket(t, options...)
			b.Put("a/b/")
			b.Put(other, "x")
			must(t, direct(t, b).Delete(t.Context(), noHurry, targets("a/b/", "x"))...)
			wantKeys(t, b, other)
		}
	}
}

func TestEachKeyOfABatchNeedsItsOwnSuccess(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	s := proxied(t, b, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.Method == http.MethodDelete {
			always(400, `<Error><Code>InvalidArgument</Code></Error>`)(w, r, nil)
			return
		}
		_, _ = io.WriteString(w, `<DeleteResult>
			<Deleted><Key>ok</Key></Deleted> <Deleted></Deleted> <Deleted><Key>both</Key></Deleted>
			<Error><Key>denied</Key><Code>AccessDenied</Code></Error>
			<Error><Key>both</Key><Code>InternalError</Code></Error>
			<Error><Key>invalid</Key><Code>InvalidArgument</Code></Error>
			<Error><Key>missing</Key><Code>NoSuchKey</Code></Error>
			<Error><Code>InternalError</Code></Error></DeleteResult>`)
	})
	errs := s.Delete(t.Context(), noHurry, targets("ok", "missing", "denied", "both", "invalid", "omitted"))
	must(t, errs[:2]...)
	for i, code := range []string{"AccessDenied", "InternalError", "InvalidArgument", "InvalidArgument"} {
		if e := failure(t, errs[2+i]); e.Code != code || e.Unanswered {
			t.Errorf("got %+v, want an answer of %s", *e, code)
		}
	}
	if !errors.Is(errs[2], blob.ErrDenied) {
		t.Errorf("%v is not ErrDenied", errs[2])
	}
}

func TestWithoutBatchDeleteSinglesFillTheSharedLimit(t *testing.T) {
	t.Parallel()
	const slots = 3
	b := stacktest.Bucket(t)
	keys := numbered("k", 40)
	b.Put(keys...)
	var batches, inFlight, arrived atomic.Int32
	full := make(chan struct{})
	endpoint := stacktest.Proxy(t, b.Endpoint, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost {
			batches.Add(1)
			w.WriteHeader(http.StatusNotImplemented)
			return
		}
		if n := inFlight.Add(1); n > slots {
			t.Errorf("%d requests in flight", n)
		}
		defer inFlight.Add(-1)
		if arrived.Add(1) == slots {
			close(full)
		}
		select {
		case <-full:
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	limit := blob.NewLimiter(slots)
	one, two := connect(t, b, endpoint, b.Name, limit), connect(t, b, endpoint, b.Name, limit)
	other := make(chan []error, 1)
	go func() { other <- two.Delete(t.Context(), noHurry, targets(keys[20:]...)) }()
	must(t, one.Delete(t.Context(), noHurry, targets(keys[:10]...))...)
	must(t, one.Delete(t.Context(), noHurry, targets(keys[10:20]...))...)
	must(t, <-other...)
	wantKeys(t, b)
	if n := batches.Load(); n != 2 {
		t.Errorf("%d batches were tried, want one for each store", n)
	}
}

func TestAnUnansweredDeleteSaysSo(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	for name, f := range map[string]intercept{
		"dropped":   func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
		"gateway":   always(504, "<html>timeout</html>"),
		"half sent": always(200, "<DeleteResult><Deleted><Key>a</Key></Deleted>"),
	} {
		for _, key := range []string{"a", "b\x01"} {
			err := proxied(t, b, f).Delete(t.Context(), noHurry, targets(key))[0]
			if !failure(t, err).Unanswered {
				t.Errorf("%s: %v counts as answered", name, err)
			}
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := proxied(t, b, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		cancel()
		<-r.Context().Done()
	}).Delete(ctx, noHurry, targets("a"))[0]
	if !failure(t, err).Unanswered || !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled in flight: %v", err)
	}

	closed := httptest.NewServer(nil)
	closed.Close()
	err = connect(t, b, closed.URL, b.Name, blob.NewLimiter(1)).Delete(t.Context(), noHurry, targets("a"))[0]
	if failure(t, err).Unanswered {
		t.Errorf("%v was never sent", err)
	}
}

func TestLocksAreReadAndNeverBypassed(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t, stacktest.Locked)
	b.Put("free", "held", "retained")
	until := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	must(t,
		b.Client.PutObjectLegalHold(t.Context(), b.Name, "held", minio.PutObjectLegalHoldOptions{Status: new(minio.LegalHoldEnabled)}),
		b.Client.PutObjectRetention(t.Context(), b.Name, "retained", minio.PutObjectRetentionOptions{Mode: new(minio.Governance), RetainUntilDate: &until}))
	s := direct(t, b)
	must(t, s.Delete(t.Context(), noHurry, targets("held", "retained"))...) // only adds markers

	locks := map[string]blob.Lock{"held": {LegalHold: true}, "retained": {Until: until}}
	for _, o := range versions(t, s, "") {
		target, want := blob.Target{Key: o.Key, VersionID: o.VersionID}, locks[o.Key]
		if o.DeleteMarker {
			want = blob.Lock{}
		}
		got, err := s.Lock(t.Context(), target)
		if err != nil || got.LegalHold != want.LegalHold || !got.Until.Equal(want.Until) {
			t.Errorf("Lock(%+v) = %+v, %v; want %+v", o, got, err, want)
		}
		if err := s.Delete(t.Context(), noHurry, []blob.Target{target})[0]; (err == nil) != (want == blob.Lock{}) {
			t.Errorf("Delete(%+v) = %v", o, err)
		}
	}
	if left := versions(t, s, ""); len(left) != 2 {
		t.Errorf("left %+v, want the two locked versions", left)
	}
}

func TestLateSinglesShareAnOutageButNotOneKeysRefusal(t *testing.T) {
	t.Parallel()
	for status, shared := range map[int]bool{
		http.StatusForbidden: false, http.StatusTooManyRequests: true, http.StatusServiceUnavailable: true, http.StatusGatewayTimeout: true,
	} {
		s := proxied(t, stacktest.Bucket(t), func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(status)
		})
		err := s.Delete(t.Context(), time.Now(), targets("a\x01", "b\x01"))[1]
		if errors.Is(err, blob.ErrUnsent) == shared {
			t.Errorf("after a %d the second key has %v", status, err)
		} else if shared {
			if e := failure(t, err); e.Key != "b\x01" || e.Unanswered || e.RetryAfter != 7*time.Second {
				t.Errorf("after a %d the second key has %+v", status, *e)
			}
		}
	}
}
