package blob

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/reaper/reaper/store/internal/retryafter"
)

const notInfrai = "the reply is not the one Infrai gives; check infrai.endpoint and any proxy before it"

// infraiRequest is one attempt. op and key are for its error.
type infraiRequest struct {
	op, key        string
	method, target string
	body           []byte
	listed         int // how many keys a listing asks for
}

func (r infraiRequest) changes() bool {
	return r.method == http.MethodDelete || r.method == http.MethodPost
}

// infraiReply is the envelope around every answer, with the headers it came under.
type infraiReply struct {
	OK    *bool      `json:"ok"`
	Data  infraiData `json:"data"`
	Error refusal    `json:"error"`

	header http.Header
}

// infraiData has the fields of every route. One that a decision rests on is
// nil when absent, so that silence is never taken for an answer.
type infraiData struct {
	infraiObject
	Found      *bool          `json:"found"`
	Deleted    infraiFlag     `json:"deleted"`
	Items      []infraiObject `json:"items"`
	NextCursor string         `json:"next_cursor"`
	HasMore    bool           `json:"has_more"`
	Truncated  bool           `json:"truncated"`
}

// infraiFlag is set only by true: a batch gives a count or a list under the
// same name.
type infraiFlag bool

func (f *infraiFlag) UnmarshalJSON(value []byte) error {
	*f = string(value) == "true"
	return nil
}

// route is the URL of an action on the bucket, or on a key in it. Slashes stay,
// and a plus is escaped too, as some servers read it as a space.
func (s *Infrai) route(action, key string) string {
	target := s.base + "/object/" + action + "/" + url.PathEscape(s.bucket)
	if key == "" {
		return target
	}
	return target + "/" + strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(key))
}

// send succeeds only on an envelope that says ok, or on a 200 to a HEAD.
func (s *Infrai) send(ctx context.Context, r infraiRequest) (infraiReply, *Error) {
	var connected atomic.Bool
	resp, body, err := s.exchange(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}), r)
	if err != nil {
		e := s.failure(r.op, r.key, s.quote(err.Error()))
		e.Unanswered = r.changes() && connected.Load()
		e.kind = interruption(err)
		return infraiReply{}, e
	}

	reply := infraiReply{header: resp.header}
	enveloped := json.Unmarshal(body, &reply) == nil && reply.OK != nil
	if resp.status == http.StatusOK && (r.method == http.MethodHead || enveloped && *reply.OK) {
		return reply, nil
	}
	e := s.refused(r, resp, reply.Error)
	if !enveloped && resp.status < http.StatusMultipleChoices {
		e.Message = notInfrai
	}
	// Only a refusal rules out that the change was made, or still will be.
	turnedDown := resp.status >= http.StatusMultipleChoices || enveloped && !*reply.OK
	e.Unanswered = r.changes() && (!turnedDown || exchange{status: resp.status, refusal: reply.Error}.fromGateway())
	return infraiReply{}, e
}

func (s *Infrai) exchange(ctx context.Context, r infraiRequest) (exchange, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.target, bytes.NewReader(r.body))
	if err != nil {
		return exchange{}, nil, err
	}
	req.Header.Set("Authorization", "Bearer "+s.apiKey)
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.changes() {
		// A key that was used before would bring back the old answer and delete
		// nothing. In lower case, the header does not make net/http send the
		// request again unseen, which would hide an unanswered one.
		req.Header[strings.ToLower("Idempotency-Key")] = []string{rand.Text()}
	}
	limit := limitFor(r.listed, listingLimit)
	resp, body, err := s.limit.fetch(ctx, limit, req, s.client.Do) //nolint:bodyclose // fetch has closed it
	if err != nil {
		return exchange{}, nil, err
	}
	return exchange{status: resp.StatusCode, header: resp.Header}, body, nil
}

func (s *Infrai) refused(r infraiRequest, resp exchange, why refusal) *Error {
	e := s.failure(r.op, r.key, s.quote(cmp.Or(why.Message, http.StatusText(resp.status))))
	e.Code, e.Status = s.quote(why.Code), resp.status
	e.RetryAfter = retryafter.Of(resp.header)
	switch resp.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		e.kind, e.Message = ErrDenied, e.Message+"; check infrai.api_key"
	case http.StatusNotFound:
		e.Message += "; check the bucket's name and infrai.endpoint"
	}
	return e
}

func (s *Infrai) quote(text string) string {
	return printable(strings.ReplaceAll(text, s.apiKey, "[secret]"))
}
