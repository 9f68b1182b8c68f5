package blob

import (
	"context"
	"iter"
	"net/http"
	"time"
)

// LastPart implements Store.
func (s *S3) LastPart(ctx context.Context, key, uploadID string) (at time.Time, found bool, err error) {
	const op = "list the parts of"
	if err := s.checkUpload(op, key, uploadID); err != nil {
		return time.Time{}, false, err
	}
	ctx, c := s.begin(ctx, op, key, "ListPartsResult")
	defer c.end()
	c.asked = map[string]bool{}
	c.maxPages = maxPages
	c.timeLimit = listingLimit

	// Parts are listed by number, and any of them may be the newest.
	for marker := 0; ; {
		page, err := s.client.ListObjectParts(ctx, s.bucket, key, uploadID, marker, pageSize)
		if c.last.refusal.unknownUpload() {
			return time.Time{}, false, nil
		}
		if c.last.refusal.unknownKey() {
			return time.Time{}, false, s.Check(c.parent)
		}
		if err != nil {
			return time.Time{}, false, c.explain(err)
		}
		for _, part := range page.ObjectParts {
			if part.LastModified.After(at) {
				at = part.LastModified
			}
		}
		if !page.IsTruncated {
			return at, true, nil
		}
		marker = page.NextPartNumberMarker
	}
}

// Abort implements Store.
func (s *S3) Abort(ctx context.Context, key, uploadID string) error {
	const op = "abort the upload of"
	if err := s.checkUpload(op, key, uploadID); err != nil {
		return err
	}
	ctx, c := s.begin(ctx, op, key)
	defer c.end()
	err := s.client.AbortMultipartUpload(ctx, s.bucket, key, uploadID)
	if c.last.status == http.StatusNoContent || c.last.refusal.unknownUpload() {
		return nil
	}
	if c.last.refusal.unknownKey() {
		return s.Check(c.parent)
	}
	return c.explain(err)
}

// Uploads implements Store. It gives no prefix, because MinIO lists nothing
// below a folder.
func (s *S3) Uploads(ctx context.Context) iter.Seq2[[]Upload, error] {
	return func(yield func([]Upload, error) bool) {
		ctx, c := s.begin(ctx, "list uploads", "", "ListMultipartUploadsResult")
		defer c.end()
		c.asked = map[string]bool{}
		c.timeLimit = listingLimit

		// A page is handed over only after the next has come, so the caller
		// cannot abort the upload that a request names as its marker.
		var held []Upload
		var key, id string
		for {
			result, err := s.client.ListMultipartUploads(ctx, s.bucket, "", key, id, "", pageSize)
			if key == "" && c.last.refusal.unknownUpload() {
				return // gofakes3's answer for a bucket that never had an upload
			}
			if err != nil {
				yield(nil, c.explain(err))
				return
			}
			if len(held) > 0 && !yield(held, nil) {
				return
			}
			held = make([]Upload, len(result.Uploads))
			for i, u := range result.Uploads {
				held[i] = Upload{Key: u.Key, ID: u.UploadID, Started: u.Initiated}
				if u.Initiated.IsZero() { // as on SeaweedFS
					held[i].Started = unknownTime()
				}
			}
			if !result.IsTruncated {
				break
			}
			key, id = result.NextKeyMarker, result.NextUploadIDMarker
		}
		if len(held) > 0 {
			yield(held, nil)
		}
	}
}

// checkUpload needs an id: an abort without one is a delete of the object.
func (s *S3) checkUpload(op, key, uploadID string) error {
	if uploadID == "" {
		return s.failure(op, key, "the upload id is empty")
	}
	return checkKey(op, s.bucket, key)
}

// unknownKey is how some stores report an upload that is gone. They may say the
// same of a missing bucket, so it counts only after a check.
func (r refusal) unknownKey() bool { return r.Code == "NoSuchKey" }

func (r refusal) unknownUpload() bool { return r.Code == "NoSuchUpload" }
