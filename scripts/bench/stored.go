package main

import (
	"context"
	"fmt"
)

// The same workload as for CPU, to see what it leaves in Postgres.
var (
	stored         = &side{name: "bytes kept", run: storedBytes(setup{}), untimed: true}
	releasedStored = &side{name: "released, bytes kept", run: storedBytes(setup{released: true}), untimed: true}
)

// storedBytes measures by how much the purges grow Reaper's schema.
func storedBytes(how setup) trial {
	return func(ctx context.Context, b *bench) (sample, error) {
		store := newImitation(0)
		defer store.server.Close()
		how.storage = store.access()
		return b.withPipeline(ctx, func(p *pipeline) (sample, error) {
			// A process that gets no event only creates the schema.
			if _, err := p.serve(ctx, how, func() (sample, error) { return sample{}, nil }); err != nil {
				return sample{}, err
			}
			before, err := p.schemaBytes(ctx)
			if err != nil {
				return sample{}, err
			}
			s, err := p.purge(ctx, store, how, b.files)
			if err != nil {
				return s, err
			}
			after, err := p.schemaBytes(ctx)
			s.storedBytes = after - before
			return s, err
		})
	}
}

// schemaBytes is the size of the tables and indexes on disk after a plain VACUUM, free space included.
func (p *pipeline) schemaBytes(ctx context.Context) (size int64, err error) {
	if _, err := p.db.ExecContext(ctx, `VACUUM`); err != nil {
		return 0, err
	}
	err = p.db.QueryRowContext(ctx, `SELECT sum(pg_total_relation_size(oid)) FROM pg_class
		WHERE relnamespace = 'reaper'::regnamespace AND relkind = 'r'`).Scan(&size)
	return size, err
}

func storedRows(_ options, r results) []row {
	now, then := r[stored][0], r[releasedStored][0]
	return []row{{
		measure: "Bytes that Postgres keeps for a purged file, beside the released program †",
		result:  fmt.Sprintf("%.2f×", float64(now.storedBytes)/float64(then.storedBytes)),
		detail:  fmt.Sprintf("%d beside %d", now.storedBytes/int64(now.files), then.storedBytes/int64(then.files)),
	}}
}
