package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store/cdn/cdntest"
)

const (
	edgeHost        = "cdn.example.com"
	openCDNRequests = `SELECT count(*) FROM reaper.cdn_purges`
	edgeFile        = `"file_id":"f1","key":"t1/f1 é?.mp4","size_bytes":1,"derivatives":[{"key":"t1/f1.jpg"},{"prefix":"t1/hls/f1/"}]`
	edgeNeighbour   = "t1/hls/f10/0.ts"
)

var edgeFileKeys = []string{"t1/f1 é?.mp4", "t1/f1.jpg", "t1/hls/f1/0.ts", "t1/hls/f1/hd/1.ts"}

// edge is Varnish in front of a world's bucket, which holds edgeFile and a neighbour.
type edge struct {
	*world
	varnish *cdntest.Varnish
	// fetches counts the requests that reached the bucket.
	fetches atomic.Int64
	// down refuses purges, while visitors are still served.
	down atomic.Bool
}

// eachEdge runs a test with and without wildcard purges, once everything is cached.
func eachEdge(t *testing.T, test func(*edge)) {
	t.Parallel()
	for name, wildcard := range map[string]bool{"wildcard": true, "key by key": false} {
		t.Run(name, func(t *testing.T) {
			e := &edge{world: newWorld(t)}
			e.must(e.bucket.Client.SetBucketPolicy(t.Context(), e.bucket.Name, fmt.Sprintf(`{"Version":"2012-10-17","Statement":
				[{"Effect":"Allow","Principal":"*","Action":"s3:GetObject","Resource":"arn:aws:s3:::%s/*"}]}`, e.bucket.Name)))
			origin := stacktest.Proxy(t, e.bucket.Endpoint, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				e.fetches.Add(1)
				w.Header().Set("Cache-Control", "max-age=3600")
				next.ServeHTTP(w, r)
			})
			e.varnish = cdntest.Start(t, "../../docs/cdn.md", origin)
			e.cfg.Buckets[0].CDN = config.CDN{
				Provider: "http", BaseURL: "https://" + edgeHost + "/" + e.bucket.Name, Wildcard: wildcard,
				Headers:  []string{"X-Purge-Token: " + cdntest.Token},
				PurgeURL: stacktest.Proxy(t, e.varnish.URL, e.outage),
			}
			e.start()
			e.bucket.Put(append([]string{edgeNeighbour}, edgeFileKeys...)...)
			e.publish("file.created", edgeFile)
			e.applied()
			e.wantServed("200 from the bucket", edgeFileKeys...)
			e.wantServed("200 from the bucket", edgeNeighbour)

			test(e)
			e.wantServed("200 from the cache", edgeNeighbour)
		})
	}
}

func (e *edge) outage(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if e.down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	next.ServeHTTP(w, r)
}

func (e *edge) wantServed(want string, keys ...string) {
	e.t.Helper()
	for _, key := range keys {
		before, source := e.fetches.Load(), "cache"
		status := e.varnish.Get(edgeHost, (&url.URL{Path: "/" + e.bucket.Name + "/" + key}).EscapedPath())
		if e.fetches.Load() > before {
			source = "bucket"
		}
		if got := fmt.Sprintf("%d from the %s", status, source); got != want {
			e.t.Fatalf("%s gives %s, want %s", key, got, want)
		}
	}
}

func TestCDNIsPurgedAtTheSoftDeleteAndOnceTheBytesAreGone(t *testing.T) {
	eachEdge(t, func(e *edge) {
		e.wantServed("200 from the cache", edgeFileKeys...)
		e.publish("file.deleted", `"file_id":"f1","grace":"1h"`)
		e.receipt(events.ReceiptFileSoftDeleted, "f1")
		e.awaitRows("0", openCDNRequests)
		e.wantServed("200 from the bucket", edgeFileKeys...)
		e.wantServed("200 from the cache", edgeFileKeys...)

		e.publish("file.deleted", `"file_id":"f1","grace":"0s"`)
		e.awaitStatus("f1", "purged")
		e.awaitRows("0", openCDNRequests)
		e.wantServed("404 from the bucket", edgeFileKeys...)
	})
}

func TestCDNOutageDelaysNoPurge(t *testing.T) {
	eachEdge(t, func(e *edge) {
		e.down.Store(true)
		e.publish("file.deleted", `"file_id":"f1"`)
		e.receipt(events.ReceiptFilePurged, "f1")
		e.wantKeys(edgeNeighbour)
		e.awaitRows("true", `SELECT bool_or(attempts > 0 AND error LIKE '%503%') FROM reaper.cdn_purges`)
		e.wantServed("200 from the cache", edgeFileKeys...)

		e.down.Store(false)
		e.awaitRows("0", openCDNRequests)
		e.wantServed("404 from the bucket", edgeFileKeys...)
	})
}
