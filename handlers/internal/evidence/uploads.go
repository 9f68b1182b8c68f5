package evidence

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store/blob"
)

// uploadsAtOnce is how many unfinished uploads are asked about for one round.
const uploadsAtOnce = 50

// sightUploads takes the next unfinished uploads under a prefix, after a key.
func sightUploads(ctx context.Context, b Bucket, s *guard.Sighting, after string) error {
	if b.NoMultipart {
		return nil
	}
	var uploads []blob.Upload
	for page, err := range b.Store.Uploads(ctx) {
		if errors.Is(err, blob.ErrDenied) || errors.Is(err, blob.ErrUnsupported) {
			s.Hidden = true
			return nil
		} else if err != nil {
			return err
		}
		for _, u := range page {
			if strings.HasPrefix(u.Key, s.Key) && u.Key > after {
				uploads = append(uploads, u)
			}
		}
	}
	slices.SortFunc(uploads, func(a, b blob.Upload) int { return strings.Compare(a.Key, b.Key) })
	for i, u := range uploads {
		if len(s.Objects) >= uploadsAtOnce && u.Key != uploads[i-1].Key {
			s.More = true
			break
		}
		// Some releases of MinIO list every bucket's uploads, so each is asked for by its id.
		lastPart, open, err := b.Store.LastPart(ctx, u.Key, u.ID)
		if err != nil {
			return err
		}
		if open {
			s.Objects = append(s.Objects, lastActivity(u, lastPart))
		}
	}
	return nil
}

// lastActivity describes an upload as an object that was written when it last received a part.
func lastActivity(u blob.Upload, lastPart time.Time) blob.Object {
	o := blob.Object{Key: u.Key, VersionID: u.ID, Modified: lastPart, Resolution: time.Millisecond}
	if lastPart.IsZero() {
		o.Modified = u.Started
	}
	if o.Modified.Nanosecond() == 0 {
		o.Resolution = time.Second
	}
	return o
}
