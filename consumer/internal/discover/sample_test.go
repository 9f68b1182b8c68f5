package discover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reaper/reaper/store/blob"
)

// sortedBucket answers for more objects than a test has time to store.
type sortedBucket struct {
	blob.Reader
	keys []string
}

func (b sortedBucket) List(_ context.Context, prefix, after string, limit int) ([]blob.Object, bool, error) {
	var page []blob.Object
	start, _ := slices.BinarySearch(b.keys, max(prefix, after+"\x00"))
	for _, key := range b.keys[start:] {
		if !strings.HasPrefix(key, prefix) {
			break
		}
		if len(page) == limit {
			return page, true, nil
		}
		page = append(page, blob.Object{Key: key})
	}
	return page, false, nil
}

func (b sortedBucket) Head(_ context.Context, key string) (blob.Object, bool, error) {
	_, found := slices.BinarySearch(b.keys, key)
	return blob.Object{Key: key}, found, nil
}

func TestALargeBucketIsSampledInEveryFolderAndProbed(t *testing.T) {
	folders := []string{"a/", "m/docs/", "m/faces/", "z/"}
	var bucket sortedBucket
	for _, folder := range folders {
		for i := range 11_000 {
			bucket.keys = append(bucket.keys, fmt.Sprintf("%s%06d.png", folder, i))
		}
	}
	s, err := sampleBucket(t.Context(), bucket, func(int) {})
	if err != nil || s.complete || len(s.keys) > 11_000 {
		t.Fatalf("got %d keys, complete %t, error %v", len(s.keys), s.complete, err)
	}
	for _, folder := range folders {
		if !s.keys[folder+"000000.png"] {
			t.Errorf("the sample has nothing of %s", folder)
		}
	}

	columns := []*column{textColumn("users", "face", "faces/009999.png")}
	if len(match(s, columns).entries) != 0 {
		t.Fatal("the listing met the key, so no probe is needed")
	}
	if err := s.probe(t.Context(), bucket, columns, func(int, int) {}); err != nil {
		t.Fatal(err)
	}
	if found := match(s, columns).entries; len(found) != 1 || found[0].folder != "m/" {
		t.Errorf("got %+v", found)
	}
}
