package main

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

// floodCount is 100,000 at the default size, and shrinks with a smaller workload.
func (o options) floodCount() int { return min(100_000, 20*o.files) }

// overtaking is how one tenant's deletion fared behind another's flood.
type overtaking struct {
	late   time.Duration // from its deadline to its purge
	passed int           // files of the flood that were not purged by then
}

// fairness publishes a flood, then two deletions of other tenants with no
// grace: one straight behind it in the stream, and one when intake has applied
// the flood and only its purges remain. It does not wait for those to end.
func fairness(ctx context.Context, b *bench) (sample, error) {
	store := newImitation(slowKey)
	defer store.server.Close()
	flood, first, second := b.newFiles(b.floodCount()), file{tenant: "t3", id: "first"}, file{tenant: "t4", id: "second"}
	if err := store.fill(ctx, append(keysOf(flood...), keysOf(first, second)...)); err != nil {
		return sample{}, err
	}
	all := deletions(0, append(flood, first)...)
	s, err := b.withPipeline(ctx, func(p *pipeline) (sample, error) {
		return p.serve(ctx, setup{storage: store.access()}, func() (sample, error) {
			var inStream, inQueue overtaking
			s, err := b.timed(ctx, 0, func() (time.Time, error) {
				_, err := p.play(ctx, all, softDeleted)
				if err == nil {
					err = p.publish(ctx, deletions(0, second))
				}
				if err == nil {
					inQueue, err = p.awaitPurge(ctx, second, len(flood))
				}
				if err == nil {
					inStream, err = p.awaitPurge(ctx, first, len(flood))
				}
				return time.Now(), err
			})
			s.inStream, s.inQueue = inStream, inQueue
			return s, err
		})
	})
	if err != nil {
		return s, err
	}
	if slices.ContainsFunc(keysOf(first, second), store.has) || slices.ContainsFunc(bystanders, func(key string) bool { return !store.has(key) }) {
		return s, fmt.Errorf("the bucket is wrong: it must hold the bystanders, and nothing of %s or %s", first.tenant, second.tenant)
	}
	return s, nil
}

func (p *pipeline) awaitPurge(ctx context.Context, f file, flood int) (o overtaking, err error) {
	var deadline sql.NullTime
	err = await(ctx, "the purge for "+f.tenant, func() (bool, error) {
		err := p.db.QueryRowContext(ctx, `SELECT max(purge_after) FROM reaper.file_status
			WHERE tenant_id = $1 AND file_id = $2 AND status = 'purged'`, f.tenant, f.id).Scan(&deadline)
		if err == nil {
			err = p.processes[0].alive()
		}
		return deadline.Valid, err
	})
	if err != nil {
		return o, err
	}
	var at time.Time
	err = p.db.QueryRowContext(ctx, `
		SELECT a.at, $4 - (SELECT count(*) FROM reaper.audit WHERE action = $1 AND tenant_id = $3 AND at <= a.at)
		FROM reaper.audit a WHERE a.action = $1 AND a.tenant_id = $2`, purged, f.tenant, mainTenant, flood).Scan(&at, &o.passed)
	o.late = at.Sub(deadline.Time)
	return o, err
}
