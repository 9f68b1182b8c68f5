package blob

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
)

const infraiBase = "/v1/storage"

// InfraiConfig says where Infrai is. Endpoint has a scheme, and may end in
// /v1/storage.
type InfraiConfig struct{ Endpoint, APIKey string }

// Infrai is a bucket behind Infrai's REST API, which has no versions, no locks
// and no way to find or end a multipart upload.
type Infrai struct {
	client       *http.Client
	base, apiKey string
	bucket       string
	limit        *Limiter

	plainHead atomic.Bool // the head route takes HEAD, not GET
	precision precision
}

var _ Store = (*Infrai)(nil)

// NewInfrai validates its arguments and makes no request.
func NewInfrai(cfg InfraiConfig, bucket string, limit *Limiter) (*Infrai, error) {
	// The endpoint is never quoted: a wrong one may hold a password.
	u, err := url.Parse(cfg.Endpoint)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("infrai.endpoint is not an http or https URL; write it like https://api.infrai.cc")
	}
	if u.User != nil || strings.ContainsAny(cfg.Endpoint, "?#") {
		return nil, errors.New("infrai.endpoint holds a user, a query or a fragment; the key goes in infrai.api_key")
	}
	if cfg.APIKey == "" {
		return nil, fmt.Errorf("bucket %q is on Infrai, but infrai.api_key is not set", bucket)
	}
	if strings.ContainsFunc(cfg.APIKey, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return nil, errors.New("infrai.api_key holds a space, a line break or a character outside ASCII; copy the key again")
	}
	if untidy(bucket) || strings.Contains(bucket, "/") {
		return nil, fmt.Errorf("bucket %q: the name must be one segment of a path", bucket)
	}
	return &Infrai{
		client: &http.Client{
			Transport: &http.Transport{
				Proxy:               http.ProxyFromEnvironment,
				MaxIdleConnsPerHost: limit.most(),
				IdleConnTimeout:     time.Minute,
			},
			// A redirect may lead to another key.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		base:   strings.TrimSuffix(strings.TrimRight(u.String(), "/"), infraiBase) + infraiBase,
		apiKey: cfg.APIKey, bucket: bucket, limit: limit,
	}, nil
}

// Check implements Store.
func (s *Infrai) Check(ctx context.Context) error {
	_, err := s.page(ctx, "check", "", "", 1)
	return err
}

// Versioned implements Store. As with S3, an answer shows that the bucket is there.
func (s *Infrai) Versioned(ctx context.Context) (bool, error) { return false, s.Check(ctx) }

// Lockable implements Store.
func (s *Infrai) Lockable(ctx context.Context) (bool, error) { return false, s.Check(ctx) }

// Lock implements Store.
func (s *Infrai) Lock(ctx context.Context, _ Target) (Lock, error) { return Lock{}, s.Check(ctx) }

// Versions implements Store. Each object is its own only version.
func (s *Infrai) Versions(ctx context.Context, prefix string) iter.Seq2[[]Object, error] {
	return func(yield func([]Object, error) bool) {
		for after := ""; ; {
			page, more, err := s.List(ctx, prefix, after, pageSize)
			if err == nil && len(page) == 0 {
				return
			}
			for i := range page {
				page[i].Latest = true
			}
			if more {
				after = page[len(page)-1].Key
			}
			if !yield(page, err) || !more {
				return
			}
		}
	}
}

// LastPart fails with ErrUnsupported.
func (s *Infrai) LastPart(_ context.Context, key, _ string) (time.Time, bool, error) {
	return time.Time{}, false, s.noMultipart("list the parts of", key)
}

// Abort fails with ErrUnsupported.
func (s *Infrai) Abort(_ context.Context, key, _ string) error {
	return s.noMultipart("abort the upload of", key)
}

// Uploads fails with ErrUnsupported.
func (s *Infrai) Uploads(context.Context) iter.Seq2[[]Upload, error] {
	return func(yield func([]Upload, error) bool) { yield(nil, s.noMultipart("list uploads", "")) }
}

func (s *Infrai) noMultipart(op, key string) error {
	e := s.failure(op, key, "multipart uploads are not supported with provider infrai; "+
		"end them in the application, and name any leftover object as staging_key")
	e.kind = ErrUnsupported
	return e
}

func (s *Infrai) failure(op, key, message string) *Error {
	return &Error{Op: op, Bucket: s.bucket, Key: key, Message: message}
}
