package sweep

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reaper/reaper/store/blob"
)

// sortedKeys is a bucket that counts the requests for it.
type sortedKeys struct {
	blob.Reader
	keys     []string
	requests int
}

func (b *sortedKeys) Head(_ context.Context, key string) (blob.Object, bool, error) {
	b.requests++
	return blob.Object{Key: key}, slices.Contains(b.keys, key), nil
}

func (b *sortedKeys) List(_ context.Context, prefix, after string, limit int) ([]blob.Object, bool, error) {
	b.requests++
	var page []blob.Object
	for _, key := range b.keys {
		if strings.HasPrefix(key, prefix) && key > after {
			page = append(page, blob.Object{Key: key})
		}
	}
	return page[:min(len(page), limit)], len(page) > limit, nil
}

func (b *sortedKeys) swept(t *testing.T, s Sweep) string {
	t.Helper()
	var keys []string
	for page, err := range s.pages(t.Context(), b) {
		if err != nil {
			t.Fatal(err)
		}
		for _, o := range page {
			keys = append(keys, o.Key)
		}
	}
	return strings.Join(keys, " ")
}

func TestScope(t *testing.T) {
	keys := strings.Fields("a a/1 a/b/1 ab/1 c/1")
	for _, test := range []struct {
		include, exclude, prefix, want string
		requests                       int
	}{
		{"", "", "", "a a/1 a/b/1 ab/1 c/1", 1},
		{"c/ a/", "", "", "a/1 a/b/1 c/1", 2},
		{"a", "", "", "a", 1},
		{"gone", "", "", "", 1},
		{"a/b/ a/ a/1 a/ a", "", "", "a a/1 a/b/1", 2},
		{"", "a/", "", "a ab/1 c/1", 1},
		{"", "a", "", "ab/1 c/1", 1},
		{"a/", "a/b/1", "", "a/1", 1},
		{"a/b/ a/1", "a", "", "", 0},
		{"a/ a/b/ c/", "", "a/b/", "a/b/1", 1},
		{"a/b/ c/ a", "", "a/", "a/b/1", 1},
		{"a/", "", "c/", "", 0},
		{"", "a/", "a/b/", "", 0},
	} {
		s := Sweep{Include: strings.Fields(test.include), Exclude: strings.Fields(test.exclude), Prefix: test.prefix}
		bucket := &sortedKeys{keys: keys}
		if got := bucket.swept(t, s); got != test.want || bucket.requests != test.requests {
			t.Errorf("%+v: listed %q in %d requests", test, got, bucket.requests)
		}
		for _, key := range keys {
			if s.inScope(key) != slices.Contains(strings.Fields(test.want), key) {
				t.Errorf("%+v: inScope is wrong about %s", test, key)
			}
		}
	}
}

func TestAListingJumpsOverAnExcludedFolder(t *testing.T) {
	bucket := &sortedKeys{keys: []string{"a"}}
	for i := range 5 * pageSize {
		bucket.keys = append(bucket.keys, fmt.Sprintf("cache/%05d", i))
	}
	bucket.keys = append(bucket.keys, "cache/\U0010FFFFz", "cache0")
	if got := bucket.swept(t, Sweep{Exclude: []string{"cache/"}}); got != "a cache0" || bucket.requests != 2 {
		t.Errorf("listed %q in %d requests", got, bucket.requests)
	}
}
