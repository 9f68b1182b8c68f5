package blob

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

const opLock = "read the lock of"

// Lock implements Store. S3 shows a lock only to credentials that have
// s3:GetObjectRetention and s3:GetObjectLegalHold; it holds either way.
func (s *S3) Lock(ctx context.Context, t Target) (Lock, error) {
	info, found, err := s.stat(ctx, opLock, t)
	if errors.Is(err, ErrUnsupported) {
		return Lock{}, nil
	}
	if headRefused(err) {
		return s.lockWithoutHead(ctx, t)
	}
	if !found {
		return Lock{}, err
	}
	lock := Lock{LegalHold: info.Metadata.Get("X-Amz-Object-Lock-Legal-Hold") == "ON"}
	if until := info.Metadata.Get("X-Amz-Object-Lock-Retain-Until-Date"); until != "" {
		lock.Until, err = time.Parse(time.RFC3339, until)
		if err != nil {
			return Lock{}, s.failure(opLock, t.Key, "storage gave an unreadable retention date: "+s.quote(until))
		}
	}
	return lock, nil
}

// lockWithoutHead uses the two calls that need no encryption key.
func (s *S3) lockWithoutHead(ctx context.Context, t Target) (Lock, error) {
	held, err := s.legalHold(ctx, t)
	if err != nil {
		return Lock{}, err
	}
	until, err := s.retention(ctx, t)
	if err != nil {
		return Lock{}, err
	}
	return Lock{LegalHold: held, Until: until}, nil
}

func (s *S3) legalHold(ctx context.Context, t Target) (bool, error) {
	ctx, c := s.begin(ctx, opLock, t.Key, "LegalHold", "ObjectLockLegalHold")
	defer c.end()
	options := minio.GetObjectLegalHoldOptions{VersionID: t.VersionID}
	status, err := s.client.GetObjectLegalHold(ctx, s.bucket, t.Key, options)
	if err != nil {
		return false, c.unlessUnlocked(err)
	}
	return status != nil && *status == minio.LegalHoldEnabled, nil
}

func (s *S3) retention(ctx context.Context, t Target) (time.Time, error) {
	ctx, c := s.begin(ctx, opLock, t.Key, "Retention", "ObjectLockRetention")
	defer c.end()
	_, until, err := s.client.GetObjectRetention(ctx, s.bucket, t.Key, t.VersionID)
	if err != nil {
		return time.Time{}, c.unlessUnlocked(err)
	}
	if until == nil {
		return time.Time{}, nil
	}
	return *until, nil
}

// unlessUnlocked is nil for the refusals after which a HEAD would show no lock.
func (c *call) unlessUnlocked(err error) error {
	e := c.explain(err)
	switch {
	case e.Code == "NoSuchObjectLockConfiguration",
		strings.HasPrefix(e.Code, "ObjectLockConfigurationNotFound"),
		e.Code == "InvalidRequest",              // the bucket has no Object Lock
		e.Status == http.StatusMethodNotAllowed, // a delete marker
		c.last.refusal.missing(),
		errors.Is(e, ErrUnsupported),
		errors.Is(e, ErrDenied):
		// The check rules out a missing bucket, and credentials that are refused.
		return c.s.Check(c.parent)
	}
	return e
}
