package blob

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// infraiObject leaves out created_at, which may outlive a rewrite.
type infraiObject struct {
	Key      string     `json:"key"`
	Size     int64      `json:"size_bytes"`
	Modified infraiTime `json:"last_modified"`
	ETag     infraiETag `json:"etag"`
}

// infraiETag is empty for anything but a string.
type infraiETag string

func (e *infraiETag) UnmarshalJSON(value []byte) error {
	var etag string
	if json.Unmarshal(value, &etag) == nil {
		*e = infraiETag(etag)
	}
	return nil
}

// infraiTime is zero for anything but RFC 3339.
type infraiTime struct{ time.Time }

func (t *infraiTime) UnmarshalJSON(value []byte) error {
	if t.Time.UnmarshalJSON(value) != nil {
		t.Time = time.Time{}
	}
	return nil
}

func (o infraiObject) object() Object {
	out := Object{Key: o.Key, Size: o.Size, Modified: o.Modified.Time, Resolution: time.Second}
	out.ETag = bareETag(string(o.ETag))
	switch {
	case out.Modified.Unix() <= 0:
		out.Modified = unknownTime()
	case out.Modified.Nanosecond() != 0:
		out.Resolution = time.Millisecond
	}
	return out
}

// Head implements Store. The route is described in two ways: as a GET whose
// envelope says found, and as a plain HEAD.
func (s *Infrai) Head(ctx context.Context, key string) (Object, bool, error) {
	const op = "head"
	if err := checkKey(op, s.bucket, key); err != nil {
		return Object{}, false, err
	}
	// Routers clean paths, and many drop a final slash.
	if untidy(key) {
		return s.lookUp(ctx, op, key)
	}
	if s.plainHead.Load() {
		return s.headByStatus(ctx, op, key)
	}
	reply, e := s.send(ctx, infraiRequest{op: op, key: key, method: http.MethodGet, target: s.route("head", key)})
	switch {
	case e != nil && slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, e.Status):
		if e.Status != http.StatusNotFound {
			s.plainHead.Store(true)
		}
		return s.headByStatus(ctx, op, key)
	case e != nil:
		return Object{}, false, e
	case reply.Data.Found == nil:
		return Object{}, false, s.failure(op, key, notInfrai)
	case !*reply.Data.Found:
		// Nothing is found in a missing bucket either.
		return Object{}, false, s.Check(ctx)
	}
	reply.Data.Key = key
	return reply.Data.object(), true, nil
}

func (s *Infrai) headByStatus(ctx context.Context, op, key string) (Object, bool, error) {
	reply, e := s.send(ctx, infraiRequest{op: op, key: key, method: http.MethodHead, target: s.route("head", key)})
	if e != nil && e.Status == http.StatusNotFound {
		// A bare 404 is also what a missing bucket or route gives.
		return s.lookUp(ctx, op, key)
	}
	if e != nil {
		return Object{}, false, e
	}
	// A header that cannot be read leaves its field unknown.
	size, _ := strconv.ParseInt(reply.header.Get("Content-Length"), 10, 64)
	modified, _ := http.ParseTime(reply.header.Get("Last-Modified"))
	etag := infraiETag(reply.header.Get("ETag"))
	return infraiObject{key, size, infraiTime{modified}, etag}.object(), true, nil
}

// lookUp finds a key by listing: it sorts before every other that starts with it.
func (s *Infrai) lookUp(ctx context.Context, op, key string) (Object, bool, error) {
	page, _, err := s.list(ctx, op, key, "", 1)
	if len(page) == 0 || page[0].Key != key {
		return Object{}, false, err
	}
	return page[0], true, nil
}

// List implements Store. Infrai promises no order and cannot start after a key,
// so each call reads the whole prefix and keeps only the first keys.
func (s *Infrai) List(ctx context.Context, prefix, after string, limit int) ([]Object, bool, error) {
	if limit <= 0 || limit > pageSize {
		limit = pageSize
	}
	page, more, err := s.list(ctx, "list", prefix, after, limit)
	if err != nil {
		return nil, false, err
	}
	err = s.precision.resolve(page, func() ([]Object, error) {
		first, err := s.page(ctx, "list", "", "", sampleSize)
		sample := make([]Object, len(first.Items))
		for i, item := range first.Items {
			sample[i] = item.object()
		}
		return sample, err
	})
	if err != nil {
		return nil, false, err
	}
	return page, more, nil
}

func (s *Infrai) list(ctx context.Context, op, prefix, after string, limit int) ([]Object, bool, error) {
	var first []Object
	asked := map[string]bool{}
	for cursor := ""; !asked[cursor]; {
		asked[cursor] = true
		page, err := s.page(ctx, op, prefix, cursor, pageSize)
		if err != nil {
			return nil, false, err
		}
		for _, item := range page.Items {
			if item.Key == "" {
				return nil, false, s.failure(op, prefix, "storage listed an object without a key")
			}
			// The server may ignore the prefix.
			if strings.HasPrefix(item.Key, prefix) && item.Key > after {
				first = append(first, item.object())
			}
		}
		slices.SortFunc(first, func(a, b Object) int {
			return cmp.Or(strings.Compare(a.Key, b.Key), b.Modified.Compare(a.Modified))
		})
		first = slices.CompactFunc(first, func(a, b Object) bool { return a.Key == b.Key })
		first = first[:min(len(first), limit+1)]
		if page.NextCursor == "" && !page.HasMore && !page.Truncated {
			return first[:min(len(first), limit)], len(first) > limit, nil
		}
		cursor = page.NextCursor
	}
	return nil, false, s.failure(op, prefix, errNoProgress.Error())
}

func (s *Infrai) page(ctx context.Context, op, prefix, cursor string, limit int) (infraiData, error) {
	query := url.Values{"limit": {strconv.Itoa(limit)}}
	if prefix != "" {
		query.Set("prefix", prefix)
	}
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	target := s.route("list", "") + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
	reply, e := s.send(ctx, infraiRequest{op: op, key: prefix, method: http.MethodGet, target: target, listed: limit})
	if e != nil {
		return infraiData{}, e
	}
	if reply.Data.Items == nil {
		return infraiData{}, s.failure(op, prefix, notInfrai)
	}
	return reply.Data, nil
}
