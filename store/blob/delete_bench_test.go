package blob_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/reaper/reaper/store/blob"
)

// BenchmarkBatchDelete compares full batches with and without conditions, against a server that does no work.
func BenchmarkBatchDelete(b *testing.B) {
	keys := numbered("tenant/files/", 1000)
	reply := "<DeleteResult><Deleted><Key>" + strings.Join(keys, "</Key></Deleted><Deleted><Key>") +
		"</Key></Deleted></DeleteResult>"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	s, err := blob.NewS3(blob.S3Config{Endpoint: server.URL, AccessKey: "a", SecretKey: "b"}, "media", blob.NewLimiter(1))
	if err != nil {
		b.Fatal(err)
	}
	for name, etag := range map[string]string{"plain": "", "conditional": strings.Repeat("e", 32)} {
		all := targets(keys...)
		for i := range all {
			all[i].ETag = etag
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := errors.Join(s.Delete(b.Context(), noHurry, all)...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
