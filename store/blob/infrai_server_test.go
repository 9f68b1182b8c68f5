package blob_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store/blob"
)

const (
	infraiKey    = "ifr_hush"
	infraiBucket = "media"
)

// infraiServer follows Infrai's public description, and is unkind where that is
// silent: it cleans paths, lists in small unordered pages, repeats its answer to
// a used Idempotency-Key, and finds nothing in a missing bucket without saying why.
type infraiServer struct {
	plainHead bool // head takes HEAD only
	terse     bool // a delete says only ok, and a listing ignores its prefix
	timeless  bool // no write times
	stuck     string

	url     string
	mu      sync.Mutex
	objects map[string]time.Time
	used    map[string]bool
}

type infraiItem struct {
	Key      string    `json:"key,omitzero"`
	Size     int       `json:"size_bytes,omitzero"`
	Modified time.Time `json:"last_modified,omitzero"`
	ETag     string    `json:"etag,omitzero"`
}

type infraiData struct {
	infraiItem
	Found   *bool        `json:"found,omitzero"`
	Deleted bool         `json:"deleted,omitzero"`
	Items   []infraiItem `json:"items,omitzero"`
	Next    string       `json:"next_cursor,omitzero"`
}

func (f *infraiServer) start(t *testing.T) *infraiServer {
	f.objects, f.used = map[string]time.Time{}, map[string]bool{}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func openInfrai(t *testing.T, endpoint, bucket string) blob.Store {
	t.Helper()
	s, err := blob.NewInfrai(blob.InfraiConfig{Endpoint: endpoint, APIKey: infraiKey}, bucket, blob.NewLimiter(4))
	must(t, err)
	return s
}

func (f *infraiServer) behind(t *testing.T, in intercept) blob.Store {
	t.Helper()
	return openInfrai(t, stacktest.Proxy(t, f.url, in), infraiBucket)
}

func (f *infraiServer) put(keys ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, key := range keys {
		f.objects[key] = time.Now()
	}
}

func (f *infraiServer) keys() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.objects))
}

func (f *infraiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	data, status := f.answer(w.Header(), r)
	w.WriteHeader(status)
	if status != http.StatusOK {
		_, _ = w.Write([]byte(`{"ok":false,"error":{"code":"REFUSED","message":"` + http.StatusText(status) + `"}}`))
	} else if r.Method != http.MethodHead {
		_ = json.NewEncoder(w).Encode(struct {
			OK   bool       `json:"ok"`
			Data infraiData `json:"data"`
		}{true, data})
	}
}

func (f *infraiServer) answer(header http.Header, r *http.Request) (data infraiData, status int) {
	if r.Header.Get("Authorization") != "Bearer "+infraiKey {
		return data, http.StatusUnauthorized
	}
	decoded, _ := url.QueryUnescape(r.URL.EscapedPath()) // reads a plus as a space
	action, rest, _ := strings.Cut(strings.TrimPrefix(path.Clean(decoded), "/v1/storage/object/"), "/")
	bucket, key, _ := strings.Cut(rest, "/")
	_, found := f.objects[key]
	found = found && bucket == infraiBucket

	switch route := r.Method + " " + action; {
	case route == "GET head" && !f.plainHead:
		if data.Found = &found; found {
			data.infraiItem = f.item(key)
		}
	case route == "HEAD head" && f.plainHead:
		if !found {
			return data, http.StatusNotFound
		}
		header.Set("Content-Length", strconv.Itoa(len(key)))
		header.Set("ETag", infraiETag(key))
		if !f.timeless {
			header.Set("Last-Modified", f.objects[key].UTC().Format(http.TimeFormat))
		}
	case action == "head":
		return data, http.StatusMethodNotAllowed
	case bucket != infraiBucket:
		return data, http.StatusNotFound
	case route == "GET list":
		data = f.list(r)
	case route == "DELETE delete":
		if !found && !f.terse {
			return data, http.StatusNotFound
		}
		return infraiData{Deleted: !f.terse && key != f.stuck}, f.remove(r, key)
	case route == "POST delete_batch":
		var body struct{ Keys []string }
		if json.NewDecoder(r.Body).Decode(&body) != nil {
			return data, http.StatusBadRequest
		}
		return data, f.remove(r, body.Keys...)
	default:
		return data, http.StatusNotFound
	}
	return data, http.StatusOK
}

func (f *infraiServer) remove(r *http.Request, keys ...string) (status int) {
	id := r.Header.Get("Idempotency-Key")
	if id == "" {
		return http.StatusBadRequest
	}
	for _, key := range keys {
		if !f.used[id] && key != f.stuck {
			delete(f.objects, key)
		}
	}
	f.used[id] = true
	return http.StatusOK
}

func infraiETag(key string) string { return fmt.Sprintf(`"%x"`, key) }

func (f *infraiServer) item(key string) infraiItem {
	if f.timeless {
		return infraiItem{Key: key, Size: len(key)}
	}
	return infraiItem{key, len(key), f.objects[key], infraiETag(key)}
}

func (f *infraiServer) list(r *http.Request) infraiData {
	const pageSize = 300
	keys := slices.SortedFunc(maps.Keys(f.objects), func(a, b string) int {
		return cmp.Or(cmp.Compare(crc32.ChecksumIEEE([]byte(a)), crc32.ChecksumIEEE([]byte(b))), cmp.Compare(a, b))
	})
	keys = slices.DeleteFunc(keys, func(key string) bool { return !f.terse && !strings.HasPrefix(key, r.FormValue("prefix")) })
	from, _ := strconv.Atoi(r.FormValue("cursor"))
	// Keys may have been deleted since the cursor was given out.
	from = min(from, len(keys))
	data := infraiData{Items: []infraiItem{}}
	for _, key := range keys[from:min(len(keys), from+pageSize)] {
		data.Items = append(data.Items, f.item(key))
	}
	if from+pageSize < len(keys) {
		data.Next = strconv.Itoa(from + pageSize)
	}
	return data
}
