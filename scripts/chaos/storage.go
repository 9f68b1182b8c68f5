package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
)

// deletion is when storage was first asked to delete a key, and when it first confirmed that.
type deletion struct{ asked, done time.Time }

// storageProxy stands between Reaper and MinIO. It records every delete, and
// lets an armed fault strike the next request that fits.
type storageProxy struct {
	server  *httptest.Server
	forward *httputil.ReverseProxy
	s3      *minio.Client
	traps   *traps

	mu        sync.Mutex
	forbidden map[string]bool
	meetings  map[string]meeting
	// hangsUntil is when the archive answers again.
	hangsUntil time.Time
	deleted    map[string]deletion
}

type xmlKey struct {
	Key       string
	VersionID string `xml:"VersionId,omitempty"`
	Code      string `xml:",omitempty"`
}

type deleteResult struct {
	XMLName xml.Name `xml:"DeleteResult"`
	Deleted []xmlKey
	Error   []xmlKey
}

func newStorageProxy(s3 *minio.Client, traps *traps) *storageProxy {
	p := &storageProxy{forward: httputil.NewSingleHostReverseProxy(s3.EndpointURL()), s3: s3, traps: traps,
		forbidden: map[string]bool{}, meetings: map[string]meeting{}, deleted: map[string]deletion{}}
	p.forward.Transport = &http.Transport{MaxIdleConnsPerHost: 32}
	p.server = httptest.NewServer(p)
	return p
}

// uploadName stands for a multipart upload among the keys.
func uploadName(key string) string { return key + "?upload" }

// forbid has every request for a key refused, or ends that.
func (p *storageProxy) forbid(key string, forbidden bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forbidden[key] = forbidden
}

func (p *storageProxy) forbids(key string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.forbidden[key]
}

// meeting lets a scene act while the next request about a key waits.
type meeting struct{ asked, released chan struct{} }

func (p *storageProxy) meet(key string) meeting {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.meetings[key] = meeting{make(chan struct{}), make(chan struct{})}
	return p.meetings[key]
}

func (p *storageProxy) attend(key string) {
	p.mu.Lock()
	m, awaited := p.meetings[key]
	delete(p.meetings, key)
	p.mu.Unlock()
	if !awaited {
		return
	}
	close(m.asked)
	select {
	case <-m.released:
	case <-time.After(time.Second):
	}
}

// hangFor outlasts Reaper's limit of 5 s for a request.
const hangFor = 6 * time.Second

// hang returns how much longer a bucket answers nothing.
func (p *storageProxy) hang(bucket string) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if bucket == archive && p.traps.strikes(hangBucket) {
		p.hangsUntil = time.Now().Add(hangFor)
	}
	return time.Until(p.hangsUntil)
}

func (p *storageProxy) record(key string, confirmed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := p.deleted[key]
	if d.asked.IsZero() {
		d.asked = time.Now()
	}
	if confirmed && d.done.IsZero() {
		d.done = time.Now()
	}
	p.deleted[key] = d
}

// deleted is what both stores were asked to delete. No key is used in two buckets.
func (s *stack) deleted() map[string]deletion {
	all := s.stores[media].proxy.log()
	maps.Copy(all, s.stores[archive].proxy.log())
	return all
}

func (p *storageProxy) log() map[string]deletion {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.deleted)
}

func (p *storageProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	keys := keysToDelete(r, key, body)
	for _, k := range keys {
		p.record(k.Key, false)
	}
	if hang := p.hang(bucket); hang > 0 {
		pause(r.Context(), hang)
		panic(http.ErrAbortHandler)
	}
	p.attend(cmp.Or(key, r.URL.Query().Get("prefix")))
	// A request that has arrived is carried out, even if its sender is killed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), time.Minute)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))

	reply := httptest.NewRecorder()
	switch {
	case p.forbids(key):
		reply.WriteHeader(http.StatusForbidden)
	case p.traps.strikes(throttle):
		reply.Header().Set("Retry-After", "1")
		reply.WriteHeader(http.StatusServiceUnavailable)
		_, _ = reply.WriteString("<Error><Code>SlowDown</Code></Error>")
	case r.Method == http.MethodPost && len(keys) > 0 && p.traps.strikes(failKey):
		_ = xml.NewEncoder(reply).Encode(p.deleteAllButFirst(ctx, bucket, keys))
	default:
		p.forward.ServeHTTP(reply, r)
	}

	var result deleteResult
	if r.Method == http.MethodDelete && (reply.Code == http.StatusNoContent || reply.Code == http.StatusNotFound) {
		result.Deleted = keys
	} else if len(keys) > 0 {
		_ = xml.Unmarshal(reply.Body.Bytes(), &result) // any other reply confirms nothing
	}
	for _, k := range result.Deleted {
		p.record(k.Key, true)
	}
	if len(result.Deleted) > 0 && len(result.Error) == 0 && p.traps.strikes(noAnswer) {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func keysToDelete(r *http.Request, key string, body []byte) []xmlKey {
	switch {
	case r.Method == http.MethodDelete && r.URL.Query().Has("uploadId"):
		return []xmlKey{{Key: uploadName(key)}}
	case r.Method == http.MethodDelete:
		return []xmlKey{{Key: key}}
	case r.URL.Query().Has("delete"):
		var batch struct{ Object []xmlKey }
		_ = xml.Unmarshal(body, &batch) // storage refuses what cannot be read
		return batch.Object
	}
	return nil
}

// deleteAllButFirst sends requests of its own, as the signature covers the batch's body.
func (p *storageProxy) deleteAllButFirst(ctx context.Context, bucket string, keys []xmlKey) (result deleteResult) {
	for i, k := range keys {
		if i > 0 && p.s3.RemoveObject(ctx, bucket, k.Key, minio.RemoveObjectOptions{VersionID: k.VersionID}) == nil {
			result.Deleted = append(result.Deleted, k)
		} else {
			result.Error = append(result.Error, xmlKey{k.Key, k.VersionID, "InternalError"})
		}
	}
	return result
}
