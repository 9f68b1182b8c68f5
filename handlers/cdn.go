package handlers

import (
	"context"
	"errors"
	"time"

	"github.com/reaper/reaper/handlers/internal/evidence"
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/store"
	"github.com/reaper/reaper/store/cdn"
)

// cdnTimeout bounds one attempt at a request, and is its lease.
const cdnTimeout = 2 * time.Minute

// PurgeCDN sends one due request to a bucket's edge cache, and reports whether
// it was accepted. What the cache does not accept is tried again later.
func (h *Handlers) PurgeCDN(ctx context.Context, b Bucket) (bool, error) {
	request, err := h.db.TakeCDNPurge(ctx, b.Name, cdnTimeout)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	attempt, cancel := context.WithTimeout(ctx, cdnTimeout)
	defer cancel()
	left, failure := h.sendToCDN(attempt, b, request)

	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if failure == nil {
		return true, h.db.EndCDNPurge(ctx, request.ID)
	}
	delay := guard.Backoff(request.Attempts, time.Now().UnixNano(), 5*time.Minute)
	if e, ok := errors.AsType[*cdn.Error](failure); ok {
		delay = max(delay, min(e.RetryAfter, time.Hour))
	}
	h.log.Warn().Err(failure).Str("bucket", b.Name).Int("paths", len(left)).Msg("the CDN did not accept a purge; it will be tried again")
	return false, h.db.RetryCDNPurge(ctx, request.ID, left, failure, delay)
}

func (h *Handlers) sendToCDN(ctx context.Context, b Bucket, request store.CDNPurge) (left store.Places, err error) {
	var paths []cdn.Path
	for _, p := range request.Places {
		if !p.Prefix || b.CDN.Prefixes() {
			paths = append(paths, cdn.Path{Key: p.Key, Prefix: p.Prefix})
		} else if failure := h.expand(ctx, b, p); failure != nil {
			left, err = append(left, p), failure
		}
	}
	if len(paths) == 0 {
		return left, err
	}
	refused, failure := b.CDN.Purge(ctx, request.ID, paths)
	for _, p := range refused {
		left = append(left, store.Place{Bucket: b.Name, Key: p.Key, Prefix: p.Prefix})
	}
	return left, errors.Join(err, failure)
}

// expand turns a prefix into requests for the keys that it holds now.
func (h *Handlers) expand(ctx context.Context, b Bucket, prefix store.Place) error {
	for page, err := range evidence.Pages(ctx, h.buckets[b.Name].Store, prefix.Key) {
		if err != nil {
			return err
		}
		places := make([]store.Place, len(page))
		for i, o := range page {
			places[i] = store.Place{Bucket: b.Name, Key: o.Key}
		}
		if err := h.db.AddCDNPurges(ctx, ledger.CDNPurges(places, 0)); err != nil {
			return err
		}
	}
	return nil
}
