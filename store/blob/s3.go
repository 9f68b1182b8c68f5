package blob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// S3Config says where an S3-compatible store is. Endpoint has a scheme. Without
// keys the usual AWS sources are asked: the environment, the shared files, a
// web identity, and the container's or instance's role.
type S3Config struct {
	Endpoint, Region, AccessKey, SecretKey, SessionToken string
	// Unconditional sends every delete without its Target's ETag.
	Unconditional bool
}

// S3 is a bucket in an S3-compatible store.
type S3 struct {
	client *minio.Core
	bucket string
	region string
	host   string // of every request, if minio-go may choose another
	limit  *Limiter
	keys   *keychain

	noBatch       atomic.Bool // the store has no DeleteObjects
	unconditional atomic.Bool // deletes carry no ETag, by the settings or since the store refused one
	precision     precision
}

var _ Store = (*S3)(nil)

// NewS3 validates its arguments and makes no request.
func NewS3(cfg S3Config, bucket string, limit *Limiter) (*S3, error) {
	// The endpoint is never quoted: a wrong one may hold a password.
	u, err := url.Parse(cfg.Endpoint)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("s3.endpoint is not an http or https URL; write it like https://s3.example.com")
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" || (u.Path != "" && u.Path != "/") {
		return nil, errors.New("s3.endpoint holds more than a scheme, a host and a port; keys and buckets have settings of their own")
	}
	if (cfg.AccessKey == "") != (cfg.SecretKey == "") {
		return nil, errors.New("only one of s3.access_key and s3.secret_key is set; set both, or neither to use the AWS credential chain")
	}
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return nil, fmt.Errorf("bucket %q: %w", bucket, err)
	}

	u.Host = strings.ToLower(u.Host)
	pool, err := minio.DefaultTransport(u.Scheme == "https")
	if err != nil {
		return nil, fmt.Errorf("set up connections to s3.endpoint: %w", err)
	}
	pool.MaxIdleConns, pool.MaxIdleConnsPerHost = limit.most(), limit.most()
	return newS3(cfg, u, bucket, limit, pool)
}

// newS3 sends every request through pool.
func newS3(cfg S3Config, u *url.URL, bucket string, limit *Limiter, pool http.RoundTripper) (*S3, error) {
	s := &S3{bucket: bucket, limit: limit, keys: newKeychain(cfg)}
	// Without a region minio-go spends a request on asking for it.
	s.region = cmp.Or(cfg.Region, regionOf(*u))
	s.host = awsHost(*u, s.region, bucket)
	s.unconditional.Store(cfg.Unconditional)
	s.noBatch.Store(s3utils.IsGoogleEndpoint(*u))
	var err error
	s.client, err = minio.NewCore(u.Host, &minio.Options{
		Creds:     credentials.New(s.keys),
		Secure:    u.Scheme == "https",
		Transport: &transport{next: pool, limit: limit},
		Region:    s.region,
		// One attempt: a hidden retry would hide an unanswered request.
		MaxRetries: 1,
	})
	if err != nil {
		return nil, fmt.Errorf("s3.endpoint: %w", err)
	}
	s.client.SetS3EnableDualstack(strings.Contains(u.Host, "dualstack."))
	return s, nil
}

// Check lists one key, because a HEAD of the bucket gives no cause and any web
// server would answer it.
func (s *S3) Check(ctx context.Context) error {
	_, _, err := s.page(ctx, "check", "", "", 1)
	return err
}

// Versioned implements Store.
func (s *S3) Versioned(ctx context.Context) (bool, error) {
	ctx, c := s.begin(ctx, "read versioning", "", "VersioningConfiguration")
	defer c.end()
	cfg, err := s.client.GetBucketVersioning(ctx, s.bucket)
	if err == nil {
		return cfg.Status != "", nil
	}
	if e := c.explain(err); !errors.Is(e, ErrUnsupported) {
		return false, e
	}
	return false, s.Check(c.parent)
}

// Lockable implements Store.
func (s *S3) Lockable(ctx context.Context) (bool, error) {
	// A store that does not know the query answers with a listing.
	ctx, c := s.begin(ctx, "read the lock settings", "", "ObjectLockConfiguration", "ListBucketResult")
	defer c.end()
	state, _, _, _, err := s.client.GetObjectLockConfig(ctx, s.bucket)
	if err == nil {
		return state == "Enabled", nil
	}
	e := c.explain(err)
	switch {
	case strings.HasPrefix(e.Code, "ObjectLockConfigurationNotFound"), errors.Is(e, ErrUnsupported), c.last.root == "ListBucketResult":
		// MinIO says the same of a missing bucket.
		return false, s.Check(c.parent)
	case errors.Is(e, ErrDenied):
		// The check tells a missing permission from credentials that are refused.
		return true, s.Check(c.parent)
	}
	return false, e
}
