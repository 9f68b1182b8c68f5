package blob_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store/blob"
)

func TestUploadsAreFoundAndAborted(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	b.Put("t1/a b+c")
	ids := map[string]string{"t1/a b+c": b.StartMultipart("t1/a b+c", 2), "t1/empty": b.StartMultipart("t1/empty", 0)}
	s := direct(t, b)
	_ = failure(t, s.Abort(t.Context(), "t1/a b+c", ""))

	var open []blob.Upload
	for page, err := range s.Uploads(t.Context()) {
		must(t, err)
		open = append(open, page...)
	}
	if len(open) != 2 {
		t.Fatalf("listed %+v", open)
	}
	for _, u := range open {
		at, found, err := s.LastPart(t.Context(), u.Key, u.ID)
		if u.ID != ids[u.Key] || u.Started.IsZero() || err != nil || !found || at.IsZero() != (u.Key == "t1/empty") {
			t.Errorf("%+v: last part %v, %v, %v", u, at, found, err)
		}
		for _, id := range []string{u.ID, u.ID, "never-issued", "not base64!"} {
			must(t, s.Abort(t.Context(), u.Key, id))
			if _, found, err := s.LastPart(t.Context(), u.Key, id); found || err != nil {
				t.Errorf("upload %q after its abort: %v, %v", id, found, err)
			}
		}
	}
	wantKeys(t, b, "t1/a b+c")
}

func TestPartsAndUploadsAreReadOverAllPages(t *testing.T) {
	t.Parallel()
	s := proxied(t, stacktest.Bucket(t), func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		part := func(year, next string) string {
			return `<ListPartsResult><Part><LastModified>` + year + `-01-01T00:00:00Z</LastModified></Part>` + next + `</ListPartsResult>`
		}
		const more = `<IsTruncated>true</IsTruncated>`
		q := r.URL.Query()
		always(200, map[string]string{
			"0":   part("2021", more+`<NextPartNumberMarker>1</NextPartNumberMarker>`),
			"1":   part("2025", more+`<NextPartNumberMarker>2</NextPartNumberMarker>`),
			"2":   part("2023", ""),
			"":    `<ListMultipartUploadsResult><Upload><Key>a</Key></Upload>` + more + `<NextKeyMarker>a</NextKeyMarker><NextUploadIdMarker>id</NextUploadIdMarker></ListMultipartUploadsResult>`,
			"aid": `<ListMultipartUploadsResult><Upload><Key>b</Key></Upload></ListMultipartUploadsResult>`,
		}[q.Get("part-number-marker")+q.Get("key-marker")+q.Get("upload-id-marker")])(w, r, nil)
	})
	if at, _, err := s.LastPart(t.Context(), "a", "id"); err != nil || !at.Equal(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("last part %v, %v", at, err)
	}
	var keys string
	for page, err := range s.Uploads(t.Context()) {
		must(t, err)
		keys += page[0].Key
	}
	if keys != "ab" {
		t.Errorf("listed %q", keys)
	}
}

func TestNoSuchKeyMeansThatTheUploadIsGoneIfTheBucketExists(t *testing.T) {
	t.Parallel()
	b := stacktest.Bucket(t)
	endpoint := stacktest.Proxy(t, b.Endpoint, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("uploadId") {
			refuse(http.StatusNotFound, "NoSuchKey")(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	})
	for bucket, gone := range map[string]bool{b.Name: true, "no-such-bucket": false} {
		s := connect(t, b, endpoint, bucket, blob.NewLimiter(1))
		_, found, listErr := s.LastPart(t.Context(), "a", "id")
		abortErr := s.Abort(t.Context(), "a", "id")
		if found || (listErr == nil) != gone || (abortErr == nil) != gone {
			t.Errorf("bucket %s: found %v, %v; abort: %v", bucket, found, listErr, abortErr)
		}
	}
}
