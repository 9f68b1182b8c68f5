// Package blob is Reaper's door to object storage, and the only code that
// deletes bytes. It reports what storage confirmed and nothing more, in errors
// of its own, and it never retries: backoff is the caller's.
//
// The package is the service's own. It may import minio-go, and no other part
// of Reaper.
package blob

import (
	"context"
	"iter"
	"time"
)

// Store is one bucket. Keys are exact bytes. A missing bucket is always an
// error, never a missing key. Methods are safe for concurrent use.
type Store interface {
	inspector
	// Check reports whether the bucket exists and can be listed.
	Check(ctx context.Context) error
	// Versioned reports whether versioning is enabled or suspended. A store
	// that lacks the call is unversioned.
	Versioned(ctx context.Context) (bool, error)
	// Lockable reports whether the bucket has Object Lock. A store that lacks
	// the call has none. Credentials that may not ask get true, as it may have.
	Lockable(ctx context.Context) (bool, error)
	// Head describes the current object at key.
	Head(ctx context.Context, key string) (obj Object, found bool, err error)
	// List gives the first objects below prefix, at any depth, that follow the
	// key after, up to limit. When more is true, page is not empty.
	List(ctx context.Context, prefix, after string, limit int) (page []Object, more bool, err error)
	// Versions yields pages of the versions and delete markers below prefix.
	// The caller may delete each page before it takes the next.
	Versions(ctx context.Context, prefix string) iter.Seq2[[]Object, error]
	// Lock is the zero Lock if t has none, or the store has no locks.
	Lock(ctx context.Context, t Target) (Lock, error)
	// Delete gives one result a target, in order: nil only if storage
	// confirmed that very target gone. One that was already missing is gone.
	// A target whose ETag no longer matches gets ErrChanged, on a store that
	// honours conditions. Some stores give that for a missing key too.
	//
	// No request waits for a slot past sendBy, and after sendBy a single delete
	// is begun only if the call has done nothing else. Targets that are left out
	// get ErrUnsent, so that the caller can check them again; with every slot
	// taken, that can be all of them. Once storage throttles, fails or hangs, no
	// further request is begun, and the targets that are left out get that error.
	Delete(ctx context.Context, sendBy time.Time, targets []Target) []error
	// LastPart is when the upload's newest part arrived, or zero if it has none.
	LastPart(ctx context.Context, key, uploadID string) (at time.Time, found bool, err error)
	// Abort ends a multipart upload. An unknown upload is a success.
	Abort(ctx context.Context, key, uploadID string) error
	// Uploads yields pages of the bucket's open multipart uploads.
	Uploads(ctx context.Context) iter.Seq2[[]Upload, error]
}

// Object is a stored object, one of its versions, or a delete marker. It was
// written within [Modified, Modified+Resolution). Where a store does not say
// when, Modified lies in the future, so that the object never passes for old.
type Object struct {
	Key, VersionID string
	Size           int64
	Modified       time.Time
	Resolution     time.Duration
	DeleteMarker   bool
	// ETag identifies the bytes, and has no quotes. It is empty if the store gave none.
	ETag string
	// Latest marks, in a listing of versions, the one that a read would find.
	Latest bool
}

// Target names one version or, with no VersionID, the current object.
type Target struct {
	Key, VersionID string
	// ETag, if set, asks the store to delete the current object only if it still has this one.
	ETag string
}

// Upload is an open multipart upload. An unknown start lies in the future.
type Upload struct {
	Key, ID string
	Started time.Time
}

// Lock is what protects a version. Until may lie in the past.
type Lock struct {
	LegalHold bool
	Until     time.Time
}

// unknownTime stands for a time that storage did not give. It is ahead of any
// clock that it may be compared with, and has no fraction of a second to pass for the store's.
func unknownTime() time.Time { return time.Now().Add(time.Hour).Truncate(time.Second) }
