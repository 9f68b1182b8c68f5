package blob

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
)

// Head implements Store. Where storage refuses the HEAD, a listing answers,
// which gives no VersionID.
func (s *S3) Head(ctx context.Context, key string) (Object, bool, error) {
	info, found, err := s.stat(ctx, "head", Target{Key: key})
	if headRefused(err) {
		return s.lookUp(ctx, key)
	}
	if !found {
		return Object{}, false, err
	}
	return Object{
		Key: key, VersionID: info.VersionID, Size: info.Size, ETag: bareETag(info.ETag),
		Modified: info.LastModified.Truncate(time.Second), Resolution: time.Second,
	}, true, nil
}

// headRefused reports the answer to a HEAD of an object that is encrypted with a customer's key.
func headRefused(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == http.StatusBadRequest
}

// lookUp finds a key by listing: it sorts before every other that starts with it.
func (s *S3) lookUp(ctx context.Context, key string) (Object, bool, error) {
	page, _, err := s.List(ctx, key, "", 1)
	if len(page) == 0 || page[0].Key != key {
		return Object{}, false, err
	}
	return page[0], true, nil
}

// stat does not find a delete marker.
func (s *S3) stat(ctx context.Context, op string, t Target) (info minio.ObjectInfo, found bool, err error) {
	if err := checkKey(op, s.bucket, t.Key); err != nil {
		return info, false, err
	}
	if untidy(t.Key) {
		if ok, err := s.spelled(ctx, op, t); !ok {
			return info, false, err
		}
	}
	ctx, c := s.begin(ctx, op, t.Key)
	defer c.end()
	info, err = s.client.StatObject(ctx, s.bucket, t.Key, minio.StatObjectOptions{VersionID: t.VersionID})
	switch {
	case err == nil:
		return info, true, nil
	case info.IsDeleteMarker && c.last.status < http.StatusInternalServerError, c.last.refusal.missing():
		return info, false, nil
	case c.last.bareNotFound():
		return info, false, s.Check(c.parent)
	}
	return info, false, c.explain(err)
}

func (r refusal) missing() bool { return r.Code == "NoSuchKey" || r.Code == "NoSuchVersion" }
