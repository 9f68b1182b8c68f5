package blob

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/reaper/reaper/store/internal/retryafter"
)

type callKey struct{}

// A call is one use of minio-go. It travels in the context, so that the
// transport knows what reply to expect and can note what really came.
type call struct {
	s       *S3
	op, key string
	roots   []string // the XML documents that mean success; none if there is no body
	parent  context.Context
	cancel  context.CancelFunc

	timeLimit     time.Duration             // of each request
	addConditions func(*http.Request) error // nil unless the call is a conditional delete

	asked    map[string]bool // in a listing, the pages requested so far
	maxPages int             // if not 0, how many of them there may be
	onePage  bool            // refuse the request for the next page
	more     bool            // such a request was refused

	connected atomic.Bool
	last      exchange
}

// exchange is a call's latest request.
type exchange struct {
	method  string
	status  int
	header  http.Header
	root    string // of the XML in the reply
	refusal refusal
	err     error
}

// refusal is an error in the store's own words. minio-go's codes will not do:
// it turns any bare 404, a proxy's included, into NoSuchKey.
type refusal struct{ Code, Message string }

func (s *S3) begin(ctx context.Context, op, key string, roots ...string) (context.Context, *call) {
	c := &call{s: s, op: op, key: key, roots: roots, parent: ctx, timeLimit: requestLimit}
	ctx, c.cancel = context.WithCancel(context.WithValue(ctx, callKey{}, c))
	return ctx, c
}

func (c *call) end() { c.cancel() }

// explain turns a failure of minio-go into an Error.
func (c *call) explain(err error) *Error {
	x := c.last
	turnedDown := x.refusal.Code != "" || x.status >= http.StatusMultipleChoices
	var e *Error
	if turnedDown {
		e = c.refused(c.key, x.refusal)
	} else {
		// minio-go may return neither a reply nor an error.
		err = cmp.Or(x.err, err, c.parent.Err(), errNotS3)
		e = c.s.failure(c.op, c.key, c.s.quote(err.Error()))
		e.Status = x.status
		e.kind = interruption(err)
		if errors.Is(err, errNoCredentials) {
			e.kind = ErrDenied
		}
	}
	changes := x.method == http.MethodDelete || x.method == http.MethodPost
	e.Unanswered = changes && c.connected.Load() && (!turnedDown || x.fromGateway())
	return e
}

// interruption is the kind of a request that ran out of time or was called off, and otherwise nil.
func interruption(err error) error {
	for _, kind := range []error{context.DeadlineExceeded, context.Canceled, ErrUnsent} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return nil
}

// bareNotFound reports a 404 without a code, which a missing bucket gives as well as a missing key.
func (x exchange) bareNotFound() bool { return x.status == http.StatusNotFound && x.refusal.Code == "" }

// fromGateway reports an error that says only that a proxy stopped waiting.
func (x exchange) fromGateway() bool {
	return x.status == http.StatusBadGateway || x.status == http.StatusGatewayTimeout ||
		(x.status >= http.StatusInternalServerError && x.status != http.StatusNotImplemented && x.refusal.Code == "")
}

// refused is the Error for a key that storage turned down.
func (c *call) refused(key string, r refusal) *Error {
	status := c.last.status
	e := c.s.failure(c.op, key, c.s.quote(cmp.Or(r.Message, http.StatusText(status))))
	e.Code, e.Status = c.s.quote(r.Code), status
	e.RetryAfter = retryafter.Of(c.last.header)
	switch {
	case status == http.StatusNotImplemented, r.Code == "NotImplemented":
		e.kind = ErrUnsupported
	case r.Code == "RequestTimeTooSkewed":
		// A 403 that says nothing about permissions.
	case status == http.StatusForbidden, status == http.StatusUnauthorized, r.Code == "AccessDenied":
		e.kind = ErrDenied
	}
	return e
}

func (s *S3) failure(op, key, message string) *Error {
	return &Error{Op: op, Bucket: s.bucket, Key: key, Message: message}
}

func (s *S3) quote(text string) string { return printable(s.keys.redact(text)) }

// printable makes a server's text fit for a log or a terminal.
func printable(text string) string {
	const limit = 300
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text))
	return string(runes[:min(len(runes), limit)])
}
