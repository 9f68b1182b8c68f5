package blob

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"net/http"
	"net/http/httptrace"
	"slices"
	"time"
)

const (
	// maxPages ends a call that has one answer to give, if storage pages on for ever.
	maxPages = 1000
	// maxReply is well above a page of 1,000 of the longest keys, escaped.
	maxReply = 16 << 20
)

var (
	errNoProgress = errors.New("the listing is truncated but does not advance")
	errNotS3      = errors.New("the reply is not the one S3 gives; check s3.endpoint and any proxy before it")
)

// transport sits below minio-go, which pages on its own, drops headers, and
// reads any well-formed page as an empty result. Every request passes here, so
// this is where it takes a slot, gets a deadline and has its reply checked.
type transport struct {
	next  http.RoundTripper
	limit *Limiter
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c, ok := req.Context().Value(callKey{}).(*call)
	if !ok {
		return nil, errors.New("storage request outside a call")
	}
	c.last = exchange{method: req.Method}
	resp, err := t.send(c, req)
	c.last.err = err
	if err != nil || resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests {
		// minio-go sleeps even after its last attempt, unless the context ends.
		c.cancel()
	}
	return resp, err
}

func (t *transport) send(c *call, req *http.Request) (*http.Response, error) {
	if c.onePage {
		c.more = true
		return nil, context.Canceled
	}
	if c.asked != nil {
		if c.asked[req.URL.RawQuery] || c.maxPages > 0 && len(c.asked) == c.maxPages {
			return nil, errNoProgress
		}
		c.asked[req.URL.RawQuery] = true
	}

	if c.s.host != "" && req.URL.Host != c.s.host {
		var err error
		req, err = c.s.amended(req, c.s.restoreHost)
		if err != nil {
			return nil, err
		}
	}
	if c.addConditions != nil {
		var err error
		req, err = c.s.amended(req, c.addConditions)
		if err != nil {
			return nil, err
		}
	}

	ctx := httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { c.connected.Store(true) },
	})
	resp, body, err := t.limit.fetch(ctx, c.timeLimit, req, t.next.RoundTrip)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))

	c.last.status, c.last.header = resp.StatusCode, resp.Header
	c.s.precision.learnFromServer(resp.Header.Get("Server"))
	root := rootElement(body)
	c.last.root = root
	switch {
	case root == "Error":
		if err := xml.Unmarshal(body, &c.last.refusal); err != nil {
			return nil, errNotS3
		}
		if resp.StatusCode < http.StatusMultipleChoices {
			return nil, errors.New("storage reported an error in a successful reply")
		}
	case resp.StatusCode >= http.StatusMultipleChoices:
		// A reply to HEAD has no body, so MinIO gives the code in a header.
		c.last.refusal.Code = resp.Header.Get("X-Minio-Error-Code")
	case req.Method == http.MethodDelete && resp.StatusCode != http.StatusNoContent,
		len(c.roots) > 0 && !slices.Contains(c.roots, root):
		return nil, errNotS3
	}
	return resp, nil
}

// fetch sends a request and reads the whole reply. That frees the slot before the
// caller sees a page, so it may delete in the middle of a listing with a single slot.
func (l *Limiter) fetch(
	ctx context.Context, limit time.Duration, req *http.Request, send func(*http.Request) (*http.Response, error),
) (*http.Response, []byte, error) {
	var reply *http.Response
	var body []byte
	err := l.do(ctx, limit, func(ctx context.Context) (answer, error) {
		resp, err := send(req.WithContext(ctx))
		if err != nil {
			return answer{}, err
		}
		defer resp.Body.Close()
		reply = resp
		if resp.Body != http.NoBody {
			body, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReply))
		}
		if err != nil {
			return answer{}, fmt.Errorf("read the reply: %w", err)
		}
		return answerTo(req, resp.StatusCode, body), nil
	})
	return reply, body, err
}

func answerTo(req *http.Request, status int, body []byte) answer {
	size := max(req.ContentLength, 0) + int64(len(body))
	// A batch delete can be throttled key by key. Keys are escaped, so none can hold this text.
	slowDown := bytes.Contains(body, []byte("<Code>SlowDown</Code>"))
	return answer{
		kind:      requestKind{method: req.Method, status: status, sizeClass: bits.Len64(uint64(size))},
		throttled: slowDown || status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable,
		failed:    status >= http.StatusInternalServerError,
	}
}

// rootElement is "" for a body that is not XML.
func rootElement(body []byte) string {
	if len(body) == 0 {
		return ""
	}
	d := xml.NewDecoder(bytes.NewReader(body))
	for {
		token, err := d.RawToken()
		if err != nil {
			return ""
		}
		if start, ok := token.(xml.StartElement); ok {
			return start.Name.Local
		}
	}
}
