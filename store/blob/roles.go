package blob

import (
	"context"
	"iter"
	"time"
)

// Reader is the part of a Store that changes nothing.
type Reader interface {
	Check(ctx context.Context) error
	Versioned(ctx context.Context) (bool, error)
	Lockable(ctx context.Context) (bool, error)
	Head(ctx context.Context, key string) (obj Object, found bool, err error)
	List(ctx context.Context, prefix, after string, limit int) (page []Object, more bool, err error)
	Versions(ctx context.Context, prefix string) iter.Seq2[[]Object, error]
	Lock(ctx context.Context, t Target) (Lock, error)
	LastPart(ctx context.Context, key, uploadID string) (at time.Time, found bool, err error)
	Uploads(ctx context.Context) iter.Seq2[[]Upload, error]
}

// Deleter is the part of a Store that destroys bytes.
type Deleter interface {
	Delete(ctx context.Context, sendBy time.Time, targets []Target) []error
	Abort(ctx context.Context, key, uploadID string) error
}

// ReadOnly wraps a store so that no type assertion can reach its Deleter.
func ReadOnly(s Reader) Reader { return struct{ Reader }{s} }
