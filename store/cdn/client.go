package cdn

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	callTimeout    = 15 * time.Second
	maxAnswerBytes = 1 << 20
)

// client makes the calls of one provider.
type client struct {
	http        *http.Client
	concurrency int
	// name stands for the provider in errors, and secrets are cut from them.
	name    string
	secrets []string
}

func newClient(name string, concurrency int, secrets ...string) client {
	return client{name: name, concurrency: concurrency, secrets: secrets, http: &http.Client{
		Timeout: callTimeout,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: concurrency,
			IdleConnTimeout:     time.Minute,
		},
		// A redirect would carry the secrets elsewhere, or turn the call into a GET whose 200 purged nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func (c client) do(request *http.Request) (answer, *Error) {
	response, err := c.http.Do(request)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return answer{}, c.failure("did not answer", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return answer{}, c.failure("broke off its answer", err)
	}
	return answer{response.StatusCode, response.Header, body}, nil
}

// each sends the batches, and starts no more after a failure that the others would meet too.
func (c client) each(all [][]Path, send func([]Path) *Error) (left []Path, err error) {
	var (
		calls    errgroup.Group
		stopped  atomic.Pointer[Error]
		lefts    = make([][]Path, len(all))
		failures = make([]*Error, len(all))
	)
	calls.SetLimit(c.concurrency)
	for i, batch := range all {
		calls.Go(func() error {
			failure := stopped.Load()
			lefts[i] = batch
			if failure == nil {
				lefts[i], failure = sendSplitting(batch, send)
			}
			failures[i] = failure
			if failure != nil && !failure.local {
				stopped.CompareAndSwap(nil, failure)
			}
			return nil
		})
	}
	_ = calls.Wait() // The calls report through failures.

	left = slices.Concat(lefts...)
	if failure := stopped.Load(); failure != nil {
		return left, failure
	}
	if i := slices.IndexFunc(failures, func(e *Error) bool { return e != nil }); i >= 0 {
		return left, failures[i]
	}
	return nil, nil
}
