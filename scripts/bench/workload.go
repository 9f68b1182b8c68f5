package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reaper/reaper/events"
)

const (
	bucketName = "media"
	objectSize = 1024
	mainTenant = "t1"
	// doomedFolder holds the main tenant's files and nothing else, for the peers that take a folder.
	doomedFolder = mainTenant + "/files/"
)

// suffixes end the keys of a file's objects, the primary first.
var suffixes = []string{".jpg", "-large.webp", "-medium.webp", "-small.webp"}

// bystanders must outlive every side. They are sorted.
var bystanders = []string{"t1/files-kept/a.jpg", "t1/files.jpg", "t10/files/a.jpg", "t2/files/a.jpg"}

// bucket is the storage that a side deletes from.
type bucket interface {
	access() access
	// fill stores the keys beside the bystanders.
	fill(ctx context.Context, keys []string) error
	// list returns every key, sorted.
	list(ctx context.Context) ([]string, error)
}

type access struct{ endpoint, accessKey, secretKey string }

func (a access) env() []string {
	return []string{"REAPER_S3_ENDPOINT=" + a.endpoint, "REAPER_S3_ACCESS_KEY=" + a.accessKey, "REAPER_S3_SECRET_KEY=" + a.secretKey}
}

type file struct {
	tenant, id string
	// segments is how many objects lie under its HLS prefix. With none it has no prefix.
	segments int
}

func (f file) prefix() string { return f.tenant + "/hls/" + f.id + "/" }

func withSegments(segments int, files []file) []file {
	for i := range files {
		files[i].segments = segments
	}
	return files
}

// newFiles returns files of the main tenant with ids that no other run has.
func (b *bench) newFiles(count int) []file {
	run := b.newName("file")
	files := make([]file, count)
	for i := range files {
		files[i] = file{tenant: mainTenant, id: fmt.Sprintf("%s_%07d", run, i)}
	}
	return files
}

func keysOf(files ...file) []string {
	keys := make([]string, 0, len(files)*len(suffixes))
	for _, f := range files {
		for _, suffix := range suffixes {
			keys = append(keys, f.tenant+"/files/"+f.id+suffix)
		}
		for i := range f.segments {
			keys = append(keys, fmt.Sprintf("%s%05d.ts", f.prefix(), i))
		}
	}
	return keys
}

func deletions(grace time.Duration, files ...file) []events.Event {
	all := make([]events.Event, len(files))
	for i, f := range files {
		keys := keysOf(f)
		e := events.FileDeleted{
			Meta: events.Meta{TenantID: f.tenant}, FileID: f.id, Bucket: bucketName, Key: keys[0],
			SizeBytes: new(int64(objectSize)), Grace: events.NewDuration(grace),
		}
		for _, key := range keys[1:len(suffixes)] {
			e.Derivatives = append(e.Derivatives, events.Artifact{Key: key})
		}
		if f.segments > 0 {
			e.Derivatives = append(e.Derivatives, events.Artifact{Prefix: f.prefix()})
		}
		all[i] = e
	}
	return all
}

// expect fails unless the bucket holds exactly the bystanders and these keys.
func expect(ctx context.Context, store bucket, keys []string) error {
	got, err := store.list(ctx)
	if err != nil {
		return err
	}
	want := slices.Concat(bystanders, keys)
	slices.Sort(want)
	for _, key := range want {
		if _, found := slices.BinarySearch(got, key); !found {
			return fmt.Errorf("the bucket is wrong: %q is missing", key)
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("the bucket is wrong: it holds %d objects, not %d", len(got), len(want))
	}
	return nil
}
