package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/store/cdn/cdntest"
)

const cdnHost = "cdn.test"

// edge is a Varnish in front of the watched bucket. Reaper's purges reach it through a proxy that can fail them.
type edge struct {
	*cdntest.Cache
	purgeURL string
}

func (e *edge) visit(ctx context.Context, key string) (int, error) {
	return e.Visit(ctx, cdnHost, "/"+key)
}

func (s *stack) startCDN(root string) error {
	origin := httptest.NewServer(http.HandlerFunc(s.serveOrigin))
	s.stops = append(s.stops, origin.Close)
	cache, err := cdntest.Run(filepath.Join(s.dir, "varnish"), filepath.Join(root, "docs", "cdn.md"), origin.URL)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, cache.Stop)
	target, err := url.Parse(cache.URL)
	if err != nil {
		return err
	}
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = dropConnection
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.traps.strikes(failCDN) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	s.stops = append(s.stops, proxy.Close)
	s.cdn = &edge{cache, proxy.URL}
	return nil
}

func dropConnection(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }

// serveOrigin lets the cache keep an object for longer than any run.
func (s *stack) serveOrigin(w http.ResponseWriter, r *http.Request) {
	key := strings.TrimPrefix(r.URL.Path, "/")
	if _, err := s.stores[watched].client.StatObject(r.Context(), watched, key, minio.StatObjectOptions{}); err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Cache-Control", "max-age=86400")
}
