package blob

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/minio/minio-go/v7"
)

// pageSize is S3's limit for one listing and for one batch delete.
const pageSize = 1000

// List implements Store. It makes a further request only past an empty page
// that carries a new continuation token, which S3 gives where delete markers
// lie thick.
func (s *S3) List(ctx context.Context, prefix, after string, limit int) ([]Object, bool, error) {
	page, more, err := s.page(ctx, "list", prefix, after, limit)
	if err != nil {
		return nil, false, err
	}
	if more && page[len(page)-1].Key <= after {
		return nil, false, s.failure("list", prefix, errNoProgress.Error())
	}
	if err := s.checkPage("list", prefix, page); err != nil {
		return nil, false, err
	}
	if err := s.setResolution(ctx, page); err != nil {
		return nil, false, err
	}
	return page, more, nil
}

func (s *S3) page(ctx context.Context, op, prefix, after string, limit int) (page []Object, more bool, err error) {
	if limit <= 0 || limit > pageSize {
		limit = pageSize
	}
	ctx, c := s.begin(ctx, op, prefix, "ListBucketResult")
	defer c.end()
	c.asked = map[string]bool{}
	c.maxPages = maxPages
	c.timeLimit = limitFor(limit, listingLimit)

	// Asked for one key, MinIO stops at an exact match and says there are no more.
	opts := minio.ListObjectsOptions{Prefix: prefix, StartAfter: after, MaxKeys: max(limit, 2), Recursive: true, FetchOwner: new(false)}
	for info := range s.client.ListObjectsIter(ctx, s.bucket, opts) {
		if c.more {
			break
		}
		if info.Err != nil {
			return nil, false, c.explain(info.Err)
		}
		c.onePage = true
		page = append(page, listed(info))
	}
	// minio-go ends a cancelled listing as if it were complete.
	if err := c.parent.Err(); err != nil {
		return nil, false, c.explain(err)
	}
	s.precision.learn(page)
	return page[:min(len(page), limit)], c.more || len(page) > limit, nil
}

// Versions implements Store. The next request names the last version received,
// and stores disagree on what follows one that is gone. So a page is handed
// over only once a later version is in hand: the caller has never seen the
// version that a request names.
func (s *S3) Versions(ctx context.Context, prefix string) iter.Seq2[[]Object, error] {
	const op = "list versions"
	return func(yield func([]Object, error) bool) {
		for page, err := range s.versionPages(ctx, op, prefix) {
			if err == nil {
				err = s.checkPage(op, prefix, page)
			}
			if err == nil {
				err = s.setResolution(ctx, page)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(page, nil) {
				return
			}
		}
	}
}

func (s *S3) versionPages(ctx context.Context, op, prefix string) iter.Seq2[[]Object, error] {
	return func(yield func([]Object, error) bool) {
		ctx, c := s.begin(ctx, op, prefix, "ListVersionsResult", "ListBucketVersionsResult")
		defer c.end()
		c.asked = map[string]bool{}
		c.timeLimit = listingLimit

		var page []Object
		opts := minio.ListObjectsOptions{Prefix: prefix, MaxKeys: pageSize, Recursive: true, WithVersions: true}
		for info := range s.client.ListObjectsIter(ctx, s.bucket, opts) {
			if info.Err != nil {
				yield(nil, c.explain(info.Err))
				return
			}
			if len(page) == pageSize {
				if !yield(page, nil) {
					return
				}
				page = nil
			}
			page = append(page, listed(info))
		}
		if err := c.parent.Err(); err != nil {
			yield(nil, c.explain(err))
		} else if len(page) > 0 {
			yield(page, nil)
		}
	}
}

// checkPage refuses what would make the caller delete too much: a key from
// outside the prefix, or one with no time, which would pass for very old.
func (s *S3) checkPage(op, prefix string, page []Object) error {
	for _, o := range page {
		if !strings.HasPrefix(o.Key, prefix) {
			return s.failure(op, prefix, fmt.Sprintf("storage listed %q, which is not below that prefix", o.Key))
		}
		if o.Modified.IsZero() {
			return s.failure(op, prefix, fmt.Sprintf("storage listed %q without a time", o.Key))
		}
	}
	return nil
}

func listed(info minio.ObjectInfo) Object {
	return Object{
		Key: info.Key, VersionID: info.VersionID, Size: info.Size, Modified: info.LastModified,
		DeleteMarker: info.IsDeleteMarker, ETag: bareETag(info.ETag), Latest: info.IsLatest,
	}
}

func (s *S3) setResolution(ctx context.Context, page []Object) error {
	return s.precision.resolve(page, func() ([]Object, error) {
		sample, _, err := s.page(ctx, "list", "", "", sampleSize)
		return sample, err
	})
}
