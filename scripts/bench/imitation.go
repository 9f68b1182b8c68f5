package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// etag is that of every object, as all have the same bytes.
const etag = "0f343b0931126a20f133d67c2b018a3b"

// manner is how an imitation answers. The zero manner answers everything at once.
type manner struct {
	// A batch delete takes perBatch and any other request perRequest. A HEAD or delete adds perKey for each key.
	perRequest, perBatch, perKey time.Duration
	// Requests beyond mostInFlight or mostPerSecond are refused with SlowDown. Zero is no limit.
	mostInFlight, mostPerSecond int
}

// traffic is what an imitation was asked.
type traffic struct {
	// requests counts by kind those that were served.
	requests      map[string]int
	refused, peak int
}

// imitation is as much of S3 as a purge needs, in memory. It costs next to no
// CPU, so a row measures Reaper, or a delay of known size. Its keys need no escaping.
type imitation struct {
	manner
	server  *httptest.Server
	written time.Time
	allowed *rate.Limiter

	mu   sync.Mutex
	keys map[string]bool
	// sorted has the deleted keys too.
	sorted   []string
	inFlight int
	traffic  traffic
}

func newImitation(perKey time.Duration) *imitation { return imitate(manner{perKey: perKey}) }

func imitate(m manner) *imitation {
	s := &imitation{manner: m, written: time.Now().Add(-time.Hour).UTC(), keys: map[string]bool{}}
	s.traffic.requests = map[string]int{}
	s.allowed = rate.NewLimiter(rate.Inf, 0)
	if m.mostPerSecond > 0 {
		s.allowed = rate.NewLimiter(rate.Limit(m.mostPerSecond), m.mostPerSecond/10)
	}
	s.server = httptest.NewServer(s)
	return s
}

func (s *imitation) access() access { return access{s.server.URL, "bench", "not-checked"} }

func (s *imitation) fill(_ context.Context, keys []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range slices.Concat(bystanders, keys) {
		s.keys[key] = true
	}
	s.sorted = slices.Sorted(maps.Keys(s.keys))
	return nil
}

func (s *imitation) list(context.Context) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.keys)), nil
}

func (s *imitation) has(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keys[key]
}

func (s *imitation) remove(ctx context.Context, delay time.Duration, keys ...string) {
	select {
	case <-time.After(delay + s.perKey*time.Duration(len(keys))):
	case <-ctx.Done():
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		delete(s.keys, key)
	}
}

// admit counts a request, and reports whether it is served. If so, leave must follow.
func (s *imitation) admit(kind string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mostInFlight > 0 && s.inFlight >= s.mostInFlight || !s.allowed.Allow() {
		s.traffic.refused++
		return false
	}
	s.inFlight++
	s.traffic.requests[kind]++
	s.traffic.peak = max(s.traffic.peak, s.inFlight)
	return true
}

func (s *imitation) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
}

// stop returns all that the imitation was asked.
func (s *imitation) stop() traffic {
	s.server.Close()
	return s.traffic
}

// ServeHTTP drops the errors of writes, which only mean that the client has gone.
func (s *imitation) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	kind := requestKind(r)
	if !s.admit(kind) {
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, "<Error><Code>SlowDown</Code><Message>Too many requests.</Message></Error>")
		return
	}
	defer s.leave()
	key := strings.TrimPrefix(r.URL.Path, "/"+bucketName+"/")
	switch kind {
	case "DeleteObjects":
		s.deleteObjects(w, r)
	case "DeleteObject":
		s.remove(r.Context(), s.perRequest, key)
		w.WriteHeader(http.StatusNoContent)
	case "HeadObject":
		time.Sleep(s.perRequest + s.perKey)
		if !s.has(key) {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("Last-Modified", s.written.Format(http.TimeFormat))
		w.Header().Set("Content-Length", strconv.Itoa(objectSize))
		w.Header().Set("ETag", `"`+etag+`"`)
	case "GetBucketVersioning":
		time.Sleep(s.perRequest)
		_, _ = io.WriteString(w, "<VersioningConfiguration/>")
	case "ListObjects":
		time.Sleep(s.perRequest)
		_, _ = w.Write(s.listing(r.URL.Query()))
	default:
		http.Error(w, "the imitation has no "+kind, http.StatusNotImplemented)
	}
}

// deleteObjects cuts the keys out of the request, as an XML decoder would cost more than all the rest.
func (s *imitation) deleteObjects(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var keys []string
	reply := bytes.NewBufferString("<DeleteResult>")
	for _, rest := range strings.Split(string(body), "<Key>")[1:] {
		key, _, _ := strings.Cut(rest, "</Key>")
		keys = append(keys, key)
		reply.WriteString("<Deleted><Key>" + key + "</Key></Deleted>")
	}
	reply.WriteString("</DeleteResult>")
	s.remove(r.Context(), s.perBatch, keys...)
	_, _ = reply.WriteTo(w)
}

// listing is one page. Its continuation token is its last key.
func (s *imitation) listing(query url.Values) []byte {
	prefix := query.Get("prefix")
	after := max(query.Get("start-after"), query.Get("continuation-token"))
	room, err := strconv.Atoi(query.Get("max-keys"))
	if err != nil {
		room = 1000
	}
	details := fmt.Sprintf("<LastModified>%s</LastModified><ETag>&quot;%s&quot;</ETag><Size>%d</Size>",
		s.written.Format("2006-01-02T15:04:05.000Z"), etag, objectSize)
	page := bytes.NewBufferString("<ListBucketResult><Name>" + bucketName + "</Name>")

	s.mu.Lock()
	defer s.mu.Unlock()
	first, _ := slices.BinarySearch(s.sorted, max(prefix, after))
	for _, key := range s.sorted[first:] {
		if !strings.HasPrefix(key, prefix) {
			break
		}
		if key <= after || !s.keys[key] {
			continue
		}
		if room == 0 {
			page.WriteString("<IsTruncated>true</IsTruncated><NextContinuationToken>" + after + "</NextContinuationToken>")
			break
		}
		page.WriteString("<Contents><Key>" + key + "</Key>" + details + "</Contents>")
		after = key
		room--
	}
	page.WriteString("</ListBucketResult>")
	return page.Bytes()
}

// requestKind names the S3 operation of a request.
func requestKind(r *http.Request) string {
	query := r.URL.Query()
	switch {
	case query.Has("delete"):
		return "DeleteObjects"
	case query.Has("versioning"):
		return "GetBucketVersioning"
	case query.Has("object-lock"):
		return "GetObjectLockConfiguration"
	case query.Has("list-type"):
		return "ListObjects"
	case r.Method == http.MethodHead:
		return "HeadObject"
	case r.Method == http.MethodDelete:
		return "DeleteObject"
	}
	return "other " + r.Method
}
