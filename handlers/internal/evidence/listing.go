package evidence

import (
	"context"
	"iter"
	"slices"

	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// pageSize is the most that S3 lists at once.
const pageSize = 1000

// Pages lists a prefix one page at a time. It goes on after the last key seen,
// so the caller may delete as it reads.
func Pages(ctx context.Context, s blob.Reader, prefix string) iter.Seq2[[]blob.Object, error] {
	return pagesAfter(ctx, s, prefix, "", pageSize)
}

func pagesAfter(ctx context.Context, s blob.Reader, prefix, start string, size int) iter.Seq2[[]blob.Object, error] {
	return func(yield func([]blob.Object, error) bool) {
		for after := start; ; {
			page, more, err := s.List(ctx, prefix, after, size)
			if !yield(page, err) || err != nil || !more || len(page) == 0 {
				return
			}
			after = page[len(page)-1].Key
		}
	}
}

// Current lists the objects under a prefix, or the one at a key.
func Current(ctx context.Context, s blob.Reader, p store.Place) iter.Seq2[[]blob.Object, error] {
	if p.Prefix {
		return Pages(ctx, s, p.Key)
	}
	return func(yield func([]blob.Object, error) bool) {
		if o, found, err := s.Head(ctx, p.Key); found || err != nil {
			yield([]blob.Object{o}, err)
		}
	}
}

// Versions lists the versions and delete markers under a prefix, or of the exact key.
func Versions(ctx context.Context, s blob.Reader, p store.Place) iter.Seq2[[]blob.Object, error] {
	if p.Prefix {
		return s.Versions(ctx, p.Key)
	}
	return func(yield func([]blob.Object, error) bool) {
		// A key sorts before every longer key that starts with it.
		for page, err := range s.Versions(ctx, p.Key) {
			listed := len(page)
			page = slices.DeleteFunc(page, func(o blob.Object) bool { return o.Key != p.Key })
			if !yield(page, err) || len(page) < listed {
				return
			}
		}
	}
}
