package ledger

import (
	"context"

	"github.com/reaper/reaper/store"
)

// maxBatchBytes bounds the large records that are in memory together. A larger one goes alone.
const maxBatchBytes = 2 << 20

// Split cuts a batch into parts whose items fit in memory together. refsOf gives
// the items that an element needs. The elements that need only small items come
// first, so that they never wait for a large one. Those of one large item stay
// together, so that it is read once.
func Split[T any](ctx context.Context, r store.Reader, batch []T, refsOf func(T) []store.Ref) ([][]T, error) {
	sizes, err := r.LargeItems(ctx, allRefs(batch, refsOf))
	if err != nil {
		return nil, err
	}
	return splitBySize(batch, refsOf, sizes), nil
}

func allRefs[T any](batch []T, refsOf func(T) []store.Ref) []store.Ref {
	var refs []store.Ref
	for _, element := range batch {
		refs = append(refs, refsOf(element)...)
	}
	return refs
}

func splitBySize[T any](batch []T, refsOf func(T) []store.Ref, sizes map[store.Ref]int) [][]T {
	parts := [][]T{nil}
	// The zero Ref stands for all small items.
	partOf := map[store.Ref]int{{}: 0}
	room := 0
	for _, element := range batch {
		var largest store.Ref
		for _, ref := range refsOf(element) {
			if sizes[ref] > sizes[largest] {
				largest = ref
			}
		}
		if _, placed := partOf[largest]; !placed {
			if sizes[largest] > room {
				parts = append(parts, nil)
				room = maxBatchBytes
			}
			room -= sizes[largest]
			partOf[largest] = len(parts) - 1
		}
		parts[partOf[largest]] = append(parts[partOf[largest]], element)
	}
	if len(parts[0]) == 0 {
		return parts[1:]
	}
	return parts
}

// InParts is Isolate for each part of a batch that Split has cut.
func InParts[T any](
	ctx context.Context, r store.Reader, batch []T, refsOf func(T) []store.Ref,
	try func([]T) error, alone func(T, error) error,
) error {
	parts, err := Split(ctx, r, batch, refsOf)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if err := Isolate(part, try, alone); err != nil {
			return err
		}
	}
	return nil
}

// Itself is refsOf for a batch of items.
func Itself(ref store.Ref) []store.Ref { return []store.Ref{ref} }

// NextMembers returns the next items of a scope, as many as fit in memory
// together, and whether they are its last.
func NextMembers(ctx context.Context, r store.Reader, scope store.Scope, after store.Ref) ([]store.Ref, bool, error) {
	refs, err := r.Members(ctx, scope, after, pageSize)
	if err != nil {
		return nil, false, err
	}
	sizes, err := r.LargeItems(ctx, refs)
	if err != nil {
		return nil, false, err
	}
	total := 0
	for i, ref := range refs {
		total += sizes[ref]
		if total > maxBatchBytes && i > 0 {
			return refs[:i], false, nil
		}
	}
	return refs, len(refs) < pageSize, nil
}
