package cdn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const defaultConcurrency = 8

// 404 and 412 are how caches say that they held no copy.
var defaultStatuses = []int{
	http.StatusOK, http.StatusAccepted, http.StatusNoContent, http.StatusNotFound, http.StatusPreconditionFailed,
}

// httpCache is a cache that takes a PURGE request for each URL.
type httpCache struct {
	client
	target   folder
	host     string
	header   http.Header
	statuses []int
	wildcard bool
}

func newHTTP(c Config, base folder) (Purger, error) {
	h := httpCache{target: base, header: http.Header{}, statuses: c.Statuses, wildcard: c.Wildcard}
	if len(h.statuses) == 0 {
		h.statuses = defaultStatuses
	}
	if c.PurgeURL != "" {
		target, err := parseFolder("purge_url", c.PurgeURL)
		if err != nil {
			return nil, err
		}
		if target.path == "/" {
			target.path = base.path
		}
		h.target = target
	}
	for i, line := range slices.Concat(c.Headers, c.HeadersEnv) {
		name, value, ok := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		if !ok || value == "" {
			return nil, errors.New(`an entry of cdn.headers or cdn.headers_env is not of the form "Name: value"`)
		}
		if i >= len(c.Headers) {
			var err error
			if value, err = secret("headers_env", "", value); err != nil {
				return nil, err
			}
		}
		h.header.Add(name, value)
	}
	// A cache files a copy under the host that visitors asked for, wherever the purge is sent.
	h.host = cmp.Or(h.header.Get("Host"), base.host)
	h.client = newClient("the cache at "+h.target.host, cmp.Or(c.Concurrency, defaultConcurrency))
	return h, nil
}

func (h httpCache) Prefixes() bool { return h.wildcard }

func (h httpCache) Purge(ctx context.Context, _ string, paths []Path) ([]Path, error) {
	return h.each(batches(paths, 1, 1), func(one []Path) *Error { return h.purge(ctx, one[0]) })
}

func (h httpCache) purge(ctx context.Context, p Path) *Error {
	if p.Prefix && !h.wildcard {
		// The cache would take the * for part of a name, and answer that it held no such copy.
		return &Error{local: true, text: fmt.Sprintf("%s cannot purge the prefix %q; set cdn.wildcard if it takes a final *", h.name, p.Key)}
	}
	for _, spelling := range spellings(p.Key) {
		if failure := h.send(ctx, p, h.target.String()+spelling+p.wildcard()); failure != nil {
			return failure
		}
	}
	return nil
}

func (h httpCache) send(ctx context.Context, p Path, address string) *Error {
	request, err := http.NewRequestWithContext(ctx, "PURGE", address, nil)
	if err != nil {
		return h.failure("could not be asked", err)
	}
	request.Host, request.Header = h.host, h.header.Clone()
	a, failure := h.do(request)
	if failure != nil || slices.Contains(h.statuses, a.status) {
		return failure
	}
	// The body is left out, as error pages often repeat the request's headers.
	failure = h.refusal(a, "", fmt.Sprintf("to PURGE %q it must answer one of %v (cdn.statuses)", p.Key, h.statuses))
	failure.local = a.status == http.StatusBadRequest || a.status == http.StatusRequestURITooLong
	return failure
}
