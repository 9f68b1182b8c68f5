package consumer

import (
	"context"
	"fmt"

	"github.com/reaper/reaper/consumer/internal/discover"
	"github.com/reaper/reaper/store/blob"
)

// Discover proposes each bucket's tables. It changes nothing, and needs no schema reaper.
func (o *Operator) Discover(ctx context.Context, options discover.Options) (discover.Result, error) {
	var buckets []discover.Bucket
	for _, settings := range o.cfg.Buckets {
		store, err := openStore(o.cfg, settings, newLimiter(o.cfg.Purge))
		if err != nil {
			return discover.Result{}, fmt.Errorf("bucket %s: %w", settings.Name, err)
		}
		buckets = append(buckets, discover.Bucket{Name: settings.Name, Store: blob.ReadOnly(store)})
	}
	return discover.Run(ctx, o.app.Pool(), buckets, options)
}
