package discover

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/store/blob"
)

// Limits on reading a bucket.
const (
	wholePages     = 10
	wholePageSize  = 1000
	spreadPages    = 400
	spreadPageSize = 50
	spreadDepth    = 3
	mostProbes     = 2000
	probedValues   = 4
	probedFolders  = 8
	probesAtOnce   = 8
)

// afterAll sorts after whatever else may follow the same beginning.
const afterAll = string(utf8.MaxRune)

// usualFolders are asked for by name, as a listing that skips through flat keys can pass over a folder.
var usualFolders = []string{
	"variants/", "thumbs/", "thumbnails/", "cache/", "hls/", "static/", "assets/", "backups/", "media/", "uploads/",
}

// sample is some of a bucket's keys.
type sample struct {
	keys     set
	complete bool
}

// add leaves out folder markers, and keys that no text column can hold.
func (s *sample) add(page []blob.Object) {
	for _, o := range page {
		if !strings.HasSuffix(o.Key, "/") && utf8.ValidString(o.Key) && !strings.Contains(o.Key, "\x00") {
			s.keys.add(o.Key)
		}
	}
}

// sampleBucket lists a small bucket whole. In a larger one it goes on to skip from folder to folder.
func sampleBucket(ctx context.Context, store blob.Reader, progress func(done int)) (*sample, error) {
	s := &sample{keys: set{}}
	after := ""
	for range wholePages {
		page, more, err := store.List(ctx, "", after, wholePageSize)
		if err != nil {
			return nil, err
		}
		s.add(page)
		progress(len(s.keys))
		if !more {
			s.complete = true
			return s, nil
		}
		after = page[len(page)-1].Key
	}
	return s, s.spread(ctx, store, progress)
}

// cursor is a place in the listing of a folder.
type cursor struct{ folder, after string }

// spread walks the top of the bucket first, and then lets the folders take turns.
func (s *sample) spread(ctx context.Context, store blob.Reader, progress func(done int)) error {
	for _, folder := range usualFolders {
		// Only its first page is wanted here. The walk comes back to a folder that it meets.
		page, _, err := store.List(ctx, folder, "", spreadPageSize)
		if err != nil {
			return err
		}
		s.add(page)
	}
	queue := []cursor{{}}
	for pages := 0; pages < spreadPages && len(queue) > 0; pages++ {
		at := queue[0]
		queue = queue[1:]
		page, more, err := store.List(ctx, at.folder, at.after, spreadPageSize)
		if err != nil {
			return err
		}
		s.add(page)
		progress(len(s.keys))
		if !more {
			continue
		}
		next, inner := at.skip(page[len(page)-1].Key)
		if inner != "" && strings.Count(inner, "/") <= spreadDepth {
			queue = append(queue, cursor{folder: inner})
		}
		if at.folder == "" {
			queue = slices.Insert(queue, 0, next)
		} else {
			queue = append(queue, next)
		}
	}
	return nil
}

// skip moves past the inner folder in which a page ended, or else past the names with the same first letter.
func (c cursor) skip(last string) (next cursor, inner string) {
	rest := strings.TrimPrefix(last, c.folder)
	if name, _, isFolder := strings.Cut(rest, "/"); isFolder {
		inner = c.folder + name + "/"
		return cursor{c.folder, inner + afterAll}, inner
	}
	_, size := utf8.DecodeRuneInString(rest)
	return cursor{c.folder, max(last, c.folder+rest[:size]+afterAll)}, ""
}

// probe adds the objects that sampled values name, which a listing of a large bucket would rarely meet.
func (s *sample) probe(ctx context.Context, store blob.Reader, columns []*column, progress func(done, total int)) error {
	if s.complete {
		return nil
	}
	guesses := s.guesses(columns)
	done := 0
	for batch := range slices.Chunk(guesses, probesAtOnce) {
		progress(done, len(guesses))
		found := make([]bool, len(batch))
		var group errgroup.Group
		for i, key := range batch {
			group.Go(func() (err error) {
				_, found[i], err = store.Head(ctx, key)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for i, key := range batch {
			if found[i] {
				s.keys.add(key)
			}
		}
		done += len(batch)
	}
	return nil
}

// guesses returns keys to ask for. Every column has its turn before any has a second.
func (s *sample) guesses(columns []*column) []string {
	folders := append([]string{""}, s.largestFolders()...)
	var guesses []string
	asked := maps.Clone(s.keys)
	for turn := range probedValues {
		for _, c := range columns {
			if len(c.values) == 0 || c.Kind == kindContainer {
				continue
			}
			for _, r := range readings(c.values[turn*len(c.values)/probedValues].Text) {
				for _, folder := range folders {
					if key := folder + r.name; !asked[key] && looksLikeKey(r.name) && isSafeKey(key) {
						asked.add(key)
						guesses = append(guesses, key)
					}
				}
			}
		}
	}
	return guesses[:min(len(guesses), mostProbes)]
}

func (s *sample) largestFolders() []string {
	counts := map[string]int{}
	for key := range s.keys {
		folders := foldersOf(key)
		for _, folder := range folders[:min(len(folders), 2)] {
			counts[folder]++
		}
	}
	folders := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(folders, func(a, b string) int { return counts[b] - counts[a] })
	return folders[:min(len(folders), probedFolders)]
}
