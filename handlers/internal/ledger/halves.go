package ledger

import (
	"context"
	"hash/crc32"

	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/store"
)

// worthHalving is the least number of elements for which a second transaction pays.
const worthHalving = 200

// InHalves is InParts for a loop that works alone. A batch of many small items goes in two
// transactions at once, so that Postgres works on one while this process works on the other.
// try and alone must be safe for that.
func InHalves[T any](
	ctx context.Context, r store.Reader, batch []T, refsOf func(T) []store.Ref,
	try func([]T) error, alone func(T, error) error,
) error {
	if len(batch) < worthHalving {
		return InParts(ctx, r, batch, refsOf, try, alone)
	}
	large, err := r.LargeItems(ctx, allRefs(batch, refsOf))
	if err != nil {
		return err
	}
	if len(large) > 0 {
		return InParts(ctx, r, batch, refsOf, try, alone)
	}
	var both errgroup.Group
	for _, half := range halve(batch, refsOf) {
		both.Go(func() error { return Isolate(half, try, alone) })
	}
	return both.Wait()
}

// halve keeps the elements that begin with the same item together, and in order.
func halve[T any](batch []T, refsOf func(T) []store.Ref) (halves [2][]T) {
	for _, element := range batch {
		var half uint32
		if refs := refsOf(element); len(refs) > 0 {
			half = crc32.ChecksumIEEE([]byte(refs[0].Name)) % 2
		}
		halves[half] = append(halves[half], element)
	}
	return halves
}
