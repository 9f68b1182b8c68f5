package sweep

import (
	"context"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/blob"
)

// inScope reports whether the sweep may look at a key.
func (s Sweep) inScope(key string) bool {
	included := len(s.Include) == 0 || slices.ContainsFunc(s.Include, func(entry string) bool {
		return holds(entry, key)
	})
	return included && strings.HasPrefix(key, s.Prefix) && !s.excluded(key)
}

func (s Sweep) excluded(key string) bool {
	return slices.Contains(s.Exclude, key) || s.excludedFolder(key) != ""
}

// excludedFolder returns an excluded folder that holds the key, or "". Every entry
// counts as a folder, so that a forgotten "/" loses nothing.
func (s Sweep) excludedFolder(key string) string {
	for _, entry := range s.Exclude {
		if folder := strings.TrimSuffix(entry, "/") + "/"; strings.HasPrefix(key, folder) {
			return folder
		}
	}
	return ""
}

// isFolder is true for "" too, which is the whole bucket.
func isFolder(entry string) bool { return entry == "" || strings.HasSuffix(entry, "/") }

// holds reports whether an entry is the key, or a folder above it.
func holds(entry, key string) bool {
	return entry == key || isFolder(entry) && strings.HasPrefix(key, entry)
}

// roots returns the folders and keys to ask storage for. None holds another, so no object is met twice.
func (s Sweep) roots() []string {
	include := s.Include
	if len(include) == 0 {
		include = []string{""}
	}
	var roots []string
	for _, entry := range slices.Sorted(slices.Values(include)) {
		if holds(entry, s.Prefix) {
			entry = s.Prefix
		}
		repeated := len(roots) > 0 && holds(roots[len(roots)-1], entry)
		if !repeated && s.inScope(entry) {
			roots = append(roots, entry)
		}
	}
	return roots
}

// pages lists the objects in scope. A page may be empty.
func (s Sweep) pages(ctx context.Context, storage blob.Reader) iter.Seq2[[]blob.Object, error] {
	return func(yield func([]blob.Object, error) bool) {
		for _, root := range s.roots() {
			pages := s.pagesOfFolder(ctx, storage, root)
			if !isFolder(root) {
				pages = evidence.Current(ctx, storage, store.Place{Key: root})
			}
			for page, err := range pages {
				if !yield(page, err) || err != nil {
					return
				}
			}
		}
	}
}

const pageSize = 1000

// pagesOfFolder jumps over the rest of an excluded folder when a page ends in one.
func (s Sweep) pagesOfFolder(ctx context.Context, storage blob.Reader, folder string) iter.Seq2[[]blob.Object, error] {
	return func(yield func([]blob.Object, error) bool) {
		for after, more := "", true; more; {
			var page []blob.Object
			var err error
			page, more, err = storage.List(ctx, folder, after, pageSize)
			if err != nil {
				yield(nil, err)
				return
			}
			if len(page) == 0 {
				return
			}
			after = page[len(page)-1].Key
			if excluded := s.excludedFolder(after); excluded != "" {
				after = max(after, excluded+string(utf8.MaxRune))
			}
			if !yield(slices.DeleteFunc(page, func(o blob.Object) bool { return !s.inScope(o.Key) }), nil) {
				return
			}
		}
	}
}
