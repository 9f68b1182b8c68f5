package purge

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reaper/reaper/store/blob"
)

// bucket is a store in memory, on the clock of a synctest bubble. Like MinIO it
// lists nothing under a/b/ while a/b exists, and unless told it ignores conditions.
type bucket struct {
	// Reader is nil: the calls that a test does not expect panic.
	blob.Reader
	versioned, conditional bool
	// forgetful confirms deletes without carrying them out.
	forgetful bool
	// deleteTime is how long one key takes where keys go one by one, and zero for batches.
	deleteTime time.Duration
	// beforeDelete may change the bucket, or refuse the key.
	beforeDelete func(key string) error
	listErr      error
	// beforeList happens before each listing.
	beforeList func()

	mu sync.Mutex
	// versions has each key's, newest first.
	versions map[string][]blob.Object
	writes   int
	heads    int
	// deleted logs the keys of the deletes that took effect.
	deleted []string
}

func (b *bucket) put(keys ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range keys {
		b.writes++
		o := blob.Object{Key: key, Size: 1, ETag: fmt.Sprint(b.writes), Modified: time.Now(), Resolution: time.Millisecond}
		if !b.versioned {
			delete(b.versions, key)
		} else {
			o.VersionID = o.ETag
		}
		b.versions[key] = append([]blob.Object{o}, b.versions[key]...)
	}
}

func (b *bucket) keys() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.versions))
}

func (b *bucket) Versioned(context.Context) (bool, error) { return b.versioned, nil }
func (b *bucket) Lockable(context.Context) (bool, error)  { return false, nil }

func (b *bucket) Head(_ context.Context, key string) (blob.Object, bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.heads++
	if len(b.versions[key]) == 0 {
		return blob.Object{}, false, nil
	}
	return b.versions[key][0], true, nil
}

// visible lists every version under a prefix, except what an object of a folder's name hides.
func (b *bucket) visible(prefix string) []blob.Object {
	keys := b.keys()
	b.mu.Lock()
	defer b.mu.Unlock()
	var all []blob.Object
	for _, key := range keys {
		hidden := false
		for i := range key {
			hidden = hidden || key[i] == '/' && b.versions[key[:i]] != nil
		}
		if strings.HasPrefix(key, prefix) && !hidden {
			all = append(all, b.versions[key]...)
		}
	}
	return all
}

func (b *bucket) List(_ context.Context, prefix, after string, limit int) ([]blob.Object, bool, error) {
	if b.beforeList != nil {
		b.beforeList()
	}
	all := slices.DeleteFunc(b.visible(prefix), func(o blob.Object) bool { return o.Key <= after })
	return all[:min(len(all), limit)], len(all) > limit, b.listErr
}

func (b *bucket) Versions(_ context.Context, prefix string) iter.Seq2[[]blob.Object, error] {
	return func(yield func([]blob.Object, error) bool) {
		for page := range slices.Chunk(b.visible(prefix), 1000) {
			if !yield(page, nil) {
				return
			}
		}
	}
}

func (b *bucket) Delete(_ context.Context, sendBy time.Time, targets []blob.Target) []error {
	results := make([]error, len(targets))
	for i, t := range targets {
		if i > 0 && time.Now().After(sendBy) {
			results[i] = blob.ErrUnsent
			continue
		}
		time.Sleep(b.deleteTime)
		if b.beforeDelete != nil {
			results[i] = b.beforeDelete(t.Key)
		}
		if results[i] == nil && !b.forgetful {
			results[i] = b.remove(t)
		}
	}
	return results
}

func (b *bucket) remove(t blob.Target) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	versions := b.versions[t.Key]
	if b.conditional && t.ETag != "" && len(versions) > 0 && versions[0].ETag != t.ETag {
		return blob.ErrChanged
	}
	b.deleted = append(b.deleted, t.Key)
	b.versions[t.Key] = slices.DeleteFunc(versions, func(o blob.Object) bool { return o.VersionID == t.VersionID })
	if len(b.versions[t.Key]) == 0 {
		delete(b.versions, t.Key)
	}
	return nil
}

func (b *bucket) Abort(context.Context, string, string) error { return blob.ErrUnsupported }
