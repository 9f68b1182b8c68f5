package evidence

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// askedAtOnce bounds the keys in one statement.
const askedAtOnce = 5000

// References is one answer to who names some places, or a folder above them.
type References struct {
	// hashes has the places and the folders above them.
	hashes  map[store.Place]int64
	pins    map[int64]time.Time
	queried map[store.Place]bool
	items   map[int64][]int64
	// failed holds the buckets whose queries could not be answered.
	failed map[string]error
}

// References asks the application and then Reaper's record, without waiting for
// intake in between. The answer can keep a key, but is not enough to delete one.
func (c *Collector) References(ctx context.Context, places []store.Place, since time.Time) (*References, error) {
	refs, err := c.askApplication(ctx, places, since)
	if err != nil {
		return nil, err
	}
	return refs, c.askRecord(ctx, refs)
}

// askApplication asks the pins and then the queries, since an application adds
// its row while its pin stands. Pins count if they stood at any moment since the given time.
func (c *Collector) askApplication(ctx context.Context, places []store.Place, since time.Time) (*References, error) {
	refs := &References{hashes: make(map[store.Place]int64, len(places)), pins: map[int64]time.Time{},
		queried: map[store.Place]bool{}, items: map[int64][]int64{}, failed: map[string]error{}}
	for _, p := range places {
		for _, above := range p.Covering() {
			if _, known := refs.hashes[above]; !known {
				refs.hashes[above] = above.Name()
			}
		}
	}
	for some := range slices.Chunk(slices.Collect(maps.Values(refs.hashes)), askedAtOnce) {
		pins, err := c.DB.Pins(ctx, some, since)
		if err != nil {
			return nil, err
		}
		for _, pin := range pins {
			refs.pins[pin.Name] = pin.Until
		}
	}
	for _, b := range c.Buckets {
		if err := c.askQueries(ctx, b, refs); err != nil {
			refs.failed[b.Name] = err
		}
	}
	return refs, nil
}

// askRecord adds the items that name the places.
func (c *Collector) askRecord(ctx context.Context, refs *References) error {
	for some := range slices.Chunk(slices.Collect(maps.Values(refs.hashes)), askedAtOnce) {
		namings, err := c.DB.Referrers(ctx, some)
		if err != nil {
			return err
		}
		for _, n := range namings {
			refs.items[n.Name] = append(refs.items[n.Name], n.ItemID)
		}
	}
	return nil
}

// Failure is why a bucket's queries could not be answered, or nil.
func (r *References) Failure(bucket string) error { return r.failed[bucket] }

// Of says what names a place that was asked about, other than the item own.
func (r *References) Of(p store.Place, own int64) guard.Referrer {
	var who guard.Referrer
	if len(r.items)+len(r.pins)+len(r.queried) == 0 {
		return who
	}
	for _, above := range p.Covering() {
		hash := r.hashes[above]
		for _, item := range r.items[hash] {
			if item != own {
				who.Add(guard.Referrer{ItemID: item})
			}
		}
		until, pinned := r.pins[hash]
		who.Add(guard.Referrer{Pinned: pinned, PinnedUntil: until, Queried: r.queried[above]})
	}
	return who
}
