package blob_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/store/blob"
)

// conformance is what every Store must do.
var conformance = map[string]func(*testing.T, fixture){
	"PlainBucket":    plainBucket,
	"MissingBucket":  missingBucket,
	"Describe":       describe,
	"Paging":         paging,
	"DeleteAgain":    deleteAgain,
	"LateSingles":    lateSingles,
	"AwkwardKeys":    awkwardKeys,
	"OtherSpellings": otherSpellings,
	"FolderMarker":   folderMarker,
	"Multipart":      multipart,
	"Conditions":     conditionalDeletes,
	"Inspect":        inspect,
}

func plainBucket(t *testing.T, f fixture) {
	f.put("a")
	versioned, err1 := f.Versioned(t.Context())
	lockable, err2 := f.Lockable(t.Context())
	lock, err3 := f.Lock(t.Context(), blob.Target{Key: "a"})
	must(t, f.Check(t.Context()), err1, err2, err3)
	if versioned || lockable || lock != (blob.Lock{}) {
		t.Errorf("versioned %v, lockable %v, lock %v", versioned, lockable, lock)
	}
}

func missingBucket(t *testing.T, f fixture) {
	for name, call := range calls {
		if call(t.Context(), f.missing) == nil {
			t.Errorf("%s succeeded", name)
		}
	}
}

// A final slash keeps a key out of a batch.
func lateSingles(t *testing.T, f fixture) {
	f.put("a/", "b/", "c/")
	errs := f.Delete(t.Context(), time.Now(), targets("a/", "b/", "c/"))
	if errs[0] != nil || !errors.Is(errs[1], blob.ErrUnsent) || !errors.Is(errs[2], blob.ErrUnsent) {
		t.Errorf("with no time left, only the first should go: %v", errs)
	}
	must(t, f.Delete(t.Context(), noHurry, targets("b/", "c/"))...)
}

func describe(t *testing.T, f fixture) {
	before := time.Now().Truncate(time.Millisecond)
	f.put("p/a")
	after := time.Now()
	head, found, err := f.Head(t.Context(), "p/a")
	must(t, err)
	page, more, err := f.List(t.Context(), "p/a", "", 1)
	must(t, err)
	if !found || len(page) != 1 || more {
		t.Fatalf("found %v, listed %v, more %v", found, page, more)
	}
	described := []blob.Object{head, page[0]}
	for page, err := range f.Versions(t.Context(), "p/a") {
		if errors.Is(err, blob.ErrUnsupported) {
			break
		}
		if len(page) != 1 || !page[0].Latest {
			t.Fatalf("want one version, the latest: %+v, %v", page, err)
		}
		described = append(described, page[0])
	}
	for _, o := range described {
		if o.ETag == "" || o.ETag != head.ETag || strings.Contains(o.ETag, `"`) {
			t.Errorf("%+v should have the ETag %s, without quotes", o, head.ETag)
		}
		// File times come from a clock that lags by a tick.
		if o.Key != "p/a" || o.Size != 3 || o.Modified.After(after) || o.Modified.Add(o.Resolution+20*time.Millisecond).Before(before) {
			t.Errorf("%+v was written between %v and %v", o, before, after)
		}
	}
	for _, key := range []string{"p", "p/", "p/b"} {
		if _, found, err := f.Head(t.Context(), key); found || err != nil {
			t.Errorf("head %q: %v, %v", key, found, err)
		}
	}
}

func paging(t *testing.T, f fixture) {
	keys := slices.Concat(numbered("hls/1/", 300), numbered("hls/1/deep/", 30), []string{"hls/1/Z", "hls/1/deep.m3u8", "hls/1/e"})
	f.put(append(keys, "hls/10/a", "hls/1.jpg")...)
	slices.Sort(keys)
	for _, deleting := range []bool{false, true} {
		var got []string
		for after, more := "", true; more && len(got) <= len(keys); after = got[len(got)-1] {
			page, m, err := f.List(t.Context(), "hls/1/", after, 31)
			must(t, err)
			if more = m; len(page) == 0 || len(page) > 31 {
				t.Fatalf("a page of %d after %q", len(page), after)
			}
			for _, o := range page {
				got = append(got, o.Key)
			}
			if deleting {
				must(t, f.Delete(t.Context(), noHurry, targets(got[len(got)-len(page):]...))...)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), keys) {
			t.Fatalf("deleting %v: listed %d of %d keys, ending in %q", deleting, len(got), len(keys), got[max(0, len(got)-35):])
		}
	}
	f.want(t, "hls/10/a", "hls/1.jpg")
}

func deleteAgain(t *testing.T, f fixture) {
	for range 2 {
		f.put("a", "ab")
		must(t, f.Delete(t.Context(), noHurry, targets("a", "never", "a"))...)
		f.want(t, "ab")
	}
}

func awkwardKeys(t *testing.T, f fixture) {
	keys := []string{"k/a b", "k/a+b", "k/a%20b", "k/a%2Fb", "k/a?b=c#d", "k/<a>&'\"", "k/a;b", "k/caf\u00e9", "k/cafe\u0301", "k/a ", "k/a"}
	f.put(keys...)
	for i, key := range keys {
		if o, found, err := f.Head(t.Context(), key); !found || err != nil || o.Size != int64(len(key)) {
			t.Fatalf("head %q: %+v, %v, %v", key, o, found, err)
		}
		if page, _, err := f.List(t.Context(), key, "", 1); err != nil || len(page) != 1 || page[0].Key != key {
			t.Fatalf("list %q: %+v, %v", key, page, err)
		}
		must(t, f.Delete(t.Context(), noHurry, targets(key))...)
		f.want(t, keys[i+1:]...)
	}
}

func otherSpellings(t *testing.T, f fixture) {
	f.put("a/b", "d/e", "x\uFFFD")
	for _, key := range []string{"a//b", "/a/b", "a/./b", "a/c/../b", `a\b`, "a/b/", "d", "d/", "x\xff", ""} {
		// A refusal is as good as a success here.
		t.Logf("delete %q: %v", key, f.Delete(t.Context(), noHurry, targets(key))[0])
		f.want(t, "a/b", "d/e", "x\uFFFD")
	}
}

func folderMarker(t *testing.T, f fixture) {
	f.put("m/", "n/")
	f.put("m/x")
	must(t, f.Delete(t.Context(), noHurry, targets("m/", "n/"))...)
	f.want(t, "m/x")
}

func multipart(t *testing.T, f fixture) {
	ctx := t.Context()
	if f.client == nil {
		for _, name := range []string{"LastPart", "Abort", "Uploads"} {
			if err := calls[name](ctx, f); !errors.Is(err, blob.ErrUnsupported) || !strings.Contains(err.Error(), "multipart") {
				t.Errorf("%s: got %v", name, err)
			}
		}
		return
	}
	// The key is this bucket's own, since some MinIO releases list other buckets' uploads too.
	key := "u/" + f.name
	open := func() (all []blob.Upload) {
		for page, err := range f.Uploads(ctx) {
			must(t, err)
			all = append(all, page...)
		}
		return slices.DeleteFunc(all, func(u blob.Upload) bool { return u.Key != key })
	}
	f.put(key)
	before := time.Now().Add(-2 * time.Second)
	core := minio.Core{Client: f.client}
	id, err := core.NewMultipartUpload(ctx, f.name, key, minio.PutObjectOptions{})
	must(t, err)
	_, err = core.PutObjectPart(ctx, f.name, key, id, 1, strings.NewReader("x"), 1, minio.PutObjectPartOptions{})
	must(t, err)
	if all := open(); len(all) != 1 || all[0].Key != key || all[0].Started.Before(before) {
		t.Errorf("open uploads: %+v", all)
	}
	if at, found, err := f.LastPart(ctx, key, id); !found || err != nil || at.Before(before) {
		t.Errorf("last part: %v, %v, %v", at, found, err)
	}
	must(t, f.Abort(ctx, key, id), f.Abort(ctx, key, id))
	if all := open(); len(all) != 0 {
		t.Errorf("after the abort: %+v", all)
	}
	f.want(t, key)
}

func versionsAndLocks(t *testing.T, f fixture) {
	ctx := t.Context()
	versioned, err1 := f.Versioned(ctx)
	lockable, err2 := f.Lockable(ctx)
	if must(t, err1, err2); !versioned || !lockable {
		t.Fatalf("versioned %v, lockable %v", versioned, lockable)
	}
	f.put("v/a", "v/held", "v/retained")
	f.put("v/a")
	until := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	must(t,
		f.client.PutObjectLegalHold(ctx, f.name, "v/held", minio.PutObjectLegalHoldOptions{Status: new(minio.LegalHoldEnabled)}),
		f.client.PutObjectRetention(ctx, f.name, "v/retained", minio.PutObjectRetentionOptions{Mode: new(minio.Governance), RetainUntilDate: &until}))
	must(t, f.Delete(ctx, noHurry, targets("v/a"))...)
	f.want(t, "v/held", "v/retained")

	all := versions(t, f, "v/")
	if len(all) != 5 {
		t.Fatalf("want two versions and a marker, and two locked versions: %+v", all)
	}
	for _, o := range all {
		target := blob.Target{Key: o.Key, VersionID: o.VersionID}
		lock, err := f.Lock(ctx, target)
		must(t, err)
		if lock.LegalHold != (o.Key == "v/held") || lock.Until.Equal(until) != (o.Key == "v/retained") {
			t.Errorf("%v has the lock %+v", target, lock)
		}
		if err := f.Delete(ctx, noHurry, []blob.Target{target})[0]; (err == nil) != (o.Key == "v/a") {
			t.Errorf("delete %v: %v", target, err)
		}
	}
	if left := versions(t, f, "v/"); len(left) != 2 {
		t.Errorf("want only the locked versions: %+v", left)
	}
}
