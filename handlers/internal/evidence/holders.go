package evidence

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/reaper/reaper/store"
)

// The kinds of Holder besides those of items.
const (
	ByPin   = "pin"
	ByQuery = "query"
	ByTable = "table"
)

// Holder is one thing that names a place.
type Holder struct {
	// Kind is ByPin, ByQuery, ByTable or an item's kind.
	Kind string `json:"kind"`
	// Name is an item's or a table's name, or a query's position among its bucket's references, from 1.
	Name   string `json:"name,omitempty"`
	Tenant string `json:"tenant_id,omitempty"`
	// Folder is set if it names a folder above the place, and not the place itself.
	Folder string `json:"folder,omitempty"`
	// Until is when a pin ends.
	Until time.Time `json:"until,omitzero"`
}

// Is reports whether the holder is that item.
func (h Holder) Is(ref store.Ref) bool {
	return ref == store.Ref{Tenant: h.Tenant, Kind: store.Kind(h.Kind), Name: h.Name}
}

// Holders says, for a reader, who is behind an answer of References: for each place, every
// pin, query and table, and up to two items for the place and for each folder above it.
func (c *Collector) Holders(ctx context.Context, refs *References, places []store.Place) (map[store.Place][]Holder, error) {
	items, err := c.DB.RefsOf(ctx, slices.Concat(slices.Collect(maps.Values(refs.items))...))
	if err != nil {
		return nil, err
	}
	direct := c.queriesNaming(ctx, refs)
	for p, hash := range refs.hashes {
		if until, pinned := refs.pins[hash]; pinned {
			direct[p] = append(direct[p], Holder{Kind: ByPin, Until: until.UTC()})
		}
		for _, id := range refs.items[hash] {
			if item, found := items[id]; found {
				direct[p] = append(direct[p], Holder{Kind: string(item.Kind), Name: item.Name, Tenant: item.Tenant})
			}
		}
	}
	holders := map[store.Place][]Holder{}
	for _, p := range places {
		var all []Holder
		for _, above := range p.Covering() {
			for _, h := range direct[above] {
				if above != p {
					h.Folder = above.Key
				}
				all = append(all, h)
			}
		}
		holders[p] = all
	}
	return holders, nil
}

// queriesNaming asks each query and table by itself about what they named together. A failure is noted in refs.
func (c *Collector) queriesNaming(ctx context.Context, refs *References) map[store.Place][]Holder {
	named := map[store.Place]int64{}
	for p := range refs.queried {
		named[p] = refs.hashes[p]
	}
	holders := map[store.Place][]Holder{}
	ask := func(h Holder, alone Bucket) {
		answer := &References{hashes: named, queried: map[store.Place]bool{}}
		if err := c.askQueries(ctx, alone, answer); err != nil {
			refs.failed[alone.Name] = err
		}
		for p := range answer.queried {
			holders[p] = append(holders[p], h)
		}
	}
	for _, b := range c.Buckets {
		for i, sql := range b.References {
			ask(Holder{Kind: ByQuery, Name: strconv.Itoa(i + 1)}, Bucket{Bucket: b.Bucket, References: []string{sql}})
		}
		if b.Tables == nil {
			continue
		}
		for name, table := range b.Tables.Apart {
			ask(Holder{Kind: ByTable, Name: name}, Bucket{Bucket: b.Bucket, Tables: table})
		}
	}
	return holders
}
