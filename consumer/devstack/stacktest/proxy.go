package stacktest

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
)

// Proxy returns the URL of a server that hands every request to intercept,
// which may answer it, delay it or pass it on to endpoint through next.
// Requests arrive concurrently.
func Proxy(
	t testing.TB, endpoint string, intercept func(w http.ResponseWriter, r *http.Request, next http.Handler),
) string {
	t.Helper()
	target, err := url.Parse(endpoint)
	if err != nil {
		t.Fatalf("proxy to %q: %v", endpoint, err)
	}
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	next := &httputil.ReverseProxy{
		Transport: transport,
		// The signature covers the Host header, the path and the query, so
		// only the address to dial changes.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
			r.Out.URL.RawQuery = r.In.URL.RawQuery
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		intercept(w, r, next)
	}))
	// An intercept that hangs on its request's context is released when the
	// test ends, or Close would wait for it for ever.
	server.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		transport.CloseIdleConnections()
	})
	return server.URL
}
