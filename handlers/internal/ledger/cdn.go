package ledger

import (
	"context"
	"slices"

	"github.com/reaper/reaper/store"
)

// Cached holds the buckets that have an edge cache.
type Cached map[string]bool

// ReleaseEvictions lets go the requests to edge caches that a cleanup held while it deleted.
func (l *Ledger) ReleaseEvictions(c *store.Cleanup) { l.released = append(l.released, c.ID) }

// Evict asks the edge caches to drop what a plan deletes. Staging keys are never served.
func (l *Ledger) Evict(artifacts []store.Artifact) {
	for _, a := range artifacts {
		if l.cached[a.Bucket] && a.Deletable() && a.Role != store.Staging {
			l.evicted = append(l.evicted, a.Place)
		}
	}
}

// evictDeleted asks for the first of the two purges: for what a deletion newly names.
func (l *Ledger) evictDeleted(before, now store.Plan) {
	if now.Pass != store.Main || now.Kind == store.Upload || now.Kind == store.Transcode {
		return
	}
	known := make(map[store.Artifact]bool, len(before.Artifacts))
	for _, a := range before.Artifacts {
		known[a] = true
	}
	l.Evict(slices.DeleteFunc(slices.Clone(now.Artifacts), func(a store.Artifact) bool { return known[a] }))
}

func (l *Ledger) saveEvictions(ctx context.Context) error {
	if err := l.tx.ReleaseCDNPurges(ctx, l.released); err != nil {
		return err
	}
	return l.tx.AddCDNPurges(ctx, CDNPurges(l.evicted, 0))
}

// CDNPurges cuts places into requests of one bucket each.
func CDNPurges(places []store.Place, heldBy int64) []store.CDNPurge {
	byBucket := map[string][]store.Place{}
	for _, p := range places {
		byBucket[p.Bucket] = append(byBucket[p.Bucket], p)
	}
	var purges []store.CDNPurge
	for bucket, places := range byBucket {
		for some := range slices.Chunk(places, pageSize) {
			purges = append(purges, store.CDNPurge{Bucket: bucket, Places: some, HeldBy: heldBy})
		}
	}
	return purges
}
