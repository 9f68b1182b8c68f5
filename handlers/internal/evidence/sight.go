package evidence

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// sight asks storage about one artifact. The sighting stays unasked if that fails.
func (in *Inspector) sight(ctx context.Context, r request, pageLimit int) error {
	s := *r.sighting
	s.At = time.Now()
	bucket := in.Buckets[s.Bucket].Store
	var err error
	switch {
	case s.Role == store.Multipart && s.Prefix:
		err = sightUploads(ctx, in.Buckets[s.Bucket], &s, r.Progress.Listings[s.Index].After)
	case s.Role == store.Multipart:
		s.Written.To, _, err = bucket.LastPart(ctx, s.Key, s.UploadID)
	case s.Listed():
		err = in.sightListing(ctx, r, &s, pageLimit)
	default:
		err = sightKey(ctx, bucket, &r.Plan, &s)
	}
	if err == nil {
		*r.sighting = s
	}
	return err
}

// sightKey finds when a key was written. HEAD gives whole seconds, so where
// that is not enough to clear the key, a listing's finer time is asked for.
func sightKey(ctx context.Context, bucket blob.Reader, plan *store.Plan, s *guard.Sighting) error {
	o, found, err := bucket.Head(ctx, s.Key)
	if err != nil || !found {
		return err
	}
	if guard.Foreign(plan, s.Artifact, guard.WrittenAt(o)) {
		page, _, err := bucket.List(ctx, s.Key, "", 1)
		if err != nil {
			return err
		}
		// A listing may lag behind: an older time in it is the replaced object's.
		if len(page) == 1 && page[0].Key == s.Key && !page[0].Modified.Before(o.Modified) {
			o = page[0]
		}
	}
	s.Objects = []blob.Object{o}
	s.NoteWrites(o)
	return nil
}

// sightListing takes the next page of a prefix, or of a key's versions.
func (in *Inspector) sightListing(ctx context.Context, r request, s *guard.Sighting, pageLimit int) error {
	bucket := in.Buckets[s.Bucket].Store
	progress := r.Progress.Listings[s.Index]
	if surveyed, found := sightingOf(r.Survey, s.Index); found && s.Prefix {
		s.Written = surveyed.Written // only the survey looked through all of it
	}
	if s.Timed(&r.Plan) && progress.After != "" {
		// Whoever writes there anew may begin with the keys that are deleted already.
		for page, err := range listing(ctx, bucket, s, "", pageLimit) {
			if err != nil {
				return err
			}
			s.NoteWrites(page...)
			break
		}
	}
	s.Count = progress.Objects
	if err := in.readPages(ctx, r, s, progress.After, pageLimit); err != nil {
		return err
	}
	var err error
	if s.Prefix && s.Count == 0 {
		s.Hidden, err = HidesFolder(ctx, bucket, s.Place, s.Erasing)
	}
	return err
}

// readPages keeps the first pageLimit objects after a key, and looks through the rest if the request says so.
func (in *Inspector) readPages(ctx context.Context, r request, s *guard.Sighting, after string, pageLimit int) error {
	size := pageLimit + 1
	if r.whole {
		size = pageSize
	}
	if !r.next {
		pageLimit = 0
	}
	for page, err := range listing(ctx, in.Buckets[s.Bucket].Store, s, after, min(size, pageSize)) {
		if err != nil {
			return err
		}
		s.Count += len(page)
		s.NoteWrites(page...)
		room := min(pageLimit-len(s.Objects), len(page))
		if !s.More {
			s.Objects = append(s.Objects, page[:room]...)
			s.More = room < len(page)
		}
		if !r.whole && s.More {
			break
		}
		if !r.whole {
			continue
		}
		lockable, err := in.noteLocks(ctx, r.Cleanup, s, page)
		if err != nil {
			return err
		}
		counting := in.counts(r.Cleanup, s) && s.Count <= in.Settings.MaxPrefixObjects
		if s.More && !counting && !lockable && !s.Timed(&r.Plan) {
			break
		}
	}
	if s.More && s.Erasing {
		s.Objects, s.CutShort = wholeKeys(s.Objects)
	}
	return nil
}

// listing yields what deleting an artifact must remove, after a key.
func listing(ctx context.Context, bucket blob.Reader, s *guard.Sighting, after string, size int) iter.Seq2[[]blob.Object, error] {
	if !s.Erasing {
		return pagesAfter(ctx, bucket, s.Key, after, size)
	}
	// Erased versions leave nothing behind, so only what was kept is listed again.
	return func(yield func([]blob.Object, error) bool) {
		for page, err := range Versions(ctx, bucket, s.Place) {
			if !yield(slices.DeleteFunc(page, func(o blob.Object) bool { return o.Key <= after }), err) {
				return
			}
		}
	}
}

// wholeKeys drops a page's last key, whose versions may go on, unless it is the only one.
func wholeKeys(page []blob.Object) (whole []blob.Object, cutShort bool) {
	last := slices.IndexFunc(page, func(o blob.Object) bool { return o.Key == page[len(page)-1].Key })
	if last <= 0 {
		return page, true
	}
	return page[:last], false
}

// noteLocks finds the strongest lock among versions that must be erased, and
// reports whether there can be any.
func (in *Inspector) noteLocks(
	ctx context.Context, c *store.Cleanup, s *guard.Sighting, page []blob.Object,
) (lockable bool, err error) {
	if !s.Erasing || !s.Deletable() || !looksForLocks(c) {
		return false, nil
	}
	if lockable, err = in.traits[s.Bucket].lockable(); err != nil || !lockable {
		return false, err
	}
	for _, o := range page {
		if o.DeleteMarker {
			continue
		}
		lock, err := in.Buckets[s.Bucket].Store.Lock(ctx, blob.Target{Key: o.Key, VersionID: o.VersionID})
		if err != nil {
			return true, err
		}
		if !s.Lock.LegalHold && (lock.LegalHold || lock.Until.After(s.Lock.Until)) {
			s.Lock = lock
		}
	}
	return true, nil
}

// HidesFolder reports whether an object has the name of a prefix that lists as
// empty: MinIO lists nothing under a/b/ while a/b exists, or a delete marker for it.
func HidesFolder(ctx context.Context, bucket blob.Reader, prefix store.Place, versioned bool) (bool, error) {
	list := Current
	if versioned {
		list = Versions
	}
	for page, err := range list(ctx, bucket, store.Place{Bucket: prefix.Bucket, Key: strings.TrimSuffix(prefix.Key, "/")}) {
		// The name of a tenant's folder lies outside it, where credentials may not reach.
		if errors.Is(err, blob.ErrDenied) {
			return false, nil
		}
		return err == nil && len(page) > 0, err
	}
	return false, nil
}
