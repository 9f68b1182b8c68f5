package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/lib/pq"
)

// waitingCount is a million at the default size, and shrinks with a smaller workload.
func (o options) waitingCount() int { return min(1_000_000, 200*o.files) }

// crowd returns the pipeline with the waiting cleanups. They belong to the same
// tenant as the workload, which is the harder case for the indexes, and are seeded only once.
func (b *bench) crowd(ctx context.Context) (_ *pipeline, err error) {
	if b.crowded == nil {
		log.Printf("seeding %d waiting cleanups", b.waitingCount())
		if b.crowded, err = b.newPipeline(ctx); err != nil {
			return nil, err
		}
		if err := b.crowded.seedWaiting(ctx, b.waitingCount()); err != nil {
			return nil, fmt.Errorf("seed the waiting cleanups: %w", err)
		}
	}
	return b.crowded, nil
}

// amongWaiting purges beside the waiting cleanups.
func amongWaiting(ctx context.Context, b *bench, store bucket) (s sample, err error) {
	if _, err := b.crowd(ctx); err != nil {
		return s, err
	}
	if s, err = b.crowded.purge(ctx, store, setup{}, b.files); err != nil {
		return s, err
	}
	var left int
	err = b.crowded.db.QueryRowContext(ctx, `SELECT count(*) FROM reaper.cleanups WHERE due_at > now() + interval '1 day'`).Scan(&left)
	if err == nil && left != b.waitingCount() {
		err = fmt.Errorf("%d cleanups wait, not %d", left, b.waitingCount())
	}
	return s, err
}

func waitingOnMinIO(ctx context.Context, b *bench) (sample, error) {
	return amongWaiting(ctx, b, b.minio)
}

func waitingOnImitation(ctx context.Context, b *bench) (sample, error) {
	store := newImitation(0)
	defer store.server.Close()
	return amongWaiting(ctx, b, store)
}

// seedWaiting has Reaper soft-delete one file, and copies that file's rows under new ids and keys.
// The ids have one length, since a packed record states the length of each key.
func (p *pipeline) seedWaiting(ctx context.Context, count int) error {
	model := file{tenant: mainTenant, id: "waiting_000000001"}
	_, err := p.serve(ctx, setup{storage: p.bench.minio.access()}, func() (sample, error) {
		_, err := p.play(ctx, deletions(longGrace, model), softDeleted)
		return sample{}, err
	})
	if err != nil {
		return err
	}
	keys := "ARRAY['" + strings.Join(keysOf(model), "','") + "']"
	var same bool
	err = p.db.QueryRowContext(ctx, `SELECT ARRAY(SELECT name FROM reaper.names ORDER BY 1) =
		ARRAY(SELECT reaper.name($1, k) FROM unnest(`+keys+`) k ORDER BY 1)`, bucketName).Scan(&same)
	if err != nil {
		return err
	}
	if !same {
		return errors.New("reaper.names no longer holds one hash for each key; bring seedWaiting up to date")
	}

	// renamed is SQL for text in which the model's id is replaced.
	renamed := func(text, id string) string { return fmt.Sprintf("replace(%s::text, '%s', %s)", text, model.id, id) }
	hashes := func(id string) string {
		return fmt.Sprintf("SELECT reaper.name('%s', %s) AS name FROM unnest(%s) k", bucketName, renamed("k", id), keys)
	}
	ids := fmt.Sprintf(`(SELECT 'waiting_' || lpad(g::text, 9, '0') AS name FROM generate_series(2, %d) g) n`, count)
	err = p.copyRows(ctx, "items", ids, map[string]string{
		"name":     "n.name",
		"file_id":  renamed("m.file_id", "n.name"),
		"protects": "CASE WHEN cardinality(m.protects) > 0 THEN ARRAY(" + hashes("n.name") + " ORDER BY 1) ELSE m.protects END",
		"record":   renamed("m.record", "n.name") + "::json",
		"packed":   "decode(" + renamed("encode(m.packed, 'escape')", "n.name") + ", 'escape')",
	})
	if err != nil {
		return err
	}
	// Equal times would let Postgres fold the index of due times into a few pages.
	err = p.copyRows(ctx, "cleanups", "(SELECT id, name FROM reaper.items WHERE id <> m.item_id) n", map[string]string{
		"item_id": "n.id", "due_at": "m.due_at + n.id * interval '1 ms'", "plan": renamed("m.plan", "n.name") + "::json",
	})
	if err != nil {
		return err
	}
	_, err = p.db.ExecContext(ctx, `INSERT INTO reaper.names (name, item_id) SELECT h.name, i.id
		FROM reaper.items i, LATERAL (`+hashes("i.name")+`) h WHERE i.name <> $1 ORDER BY 1`, model.id)
	if err != nil {
		return err
	}
	// The first release has no such table.
	_, err = p.db.ExecContext(ctx, `DO $$ BEGIN IF to_regclass('reaper.protections') IS NOT NULL THEN
		TRUNCATE reaper.protections;
		INSERT INTO reaper.protections SELECT unnest(protects), id FROM reaper.items;
		ANALYZE reaper.protections; END IF; END $$`)
	if err != nil {
		return err
	}
	err = p.copyRows(ctx, "audit", "(SELECT id, name FROM reaper.items WHERE name <> m.detail->>'file_id') n", map[string]string{
		"at": "m.at - interval '1 min' + n.id * interval '1 us'", "detail": renamed("m.detail", "n.name") + "::jsonb",
	})
	if err != nil {
		return err
	}
	// Otherwise autovacuum would do this during a timed run.
	_, err = p.db.ExecContext(ctx, `VACUUM ANALYZE reaper.items, reaper.cleanups, reaper.names, reaper.audit`)
	return err
}

// seedReasons gives every list something to find among the waiting cleanups: one in 25,000 is held, and
// for one in 100 there is a deletion that was kept and a batch that freed bytes. It can be repeated.
func (p *pipeline) seedReasons(ctx context.Context) error {
	_, err := p.db.ExecContext(ctx, `
		UPDATE reaper.cleanups SET reason = 'hold' WHERE id % 25000 = 0;
		TRUNCATE reaper.outcomes, reaper.reclaimed;
		INSERT INTO reaper.outcomes (item_id, part, tenant_id, project_id, reason, detail, bytes, asked_at, deadline, remains, plan)
		SELECT item_id, part, tenant_id, project_id, 'rewritten', '', bytes, now(), deadline, false, plan
		FROM reaper.cleanups WHERE id % 100 = 0;
		INSERT INTO reaper.reclaimed SELECT now() - id * interval '1s', tenant_id, bytes, bytes FROM reaper.outcomes;
		ANALYZE reaper.outcomes, reaper.reclaimed`)
	return err
}

// copyRows copies a table's only row, m, once for each row of source, with some columns changed.
func (p *pipeline) copyRows(ctx context.Context, table, source string, changed map[string]string) error {
	var columns pq.StringArray
	err := p.db.QueryRowContext(ctx, `SELECT array_agg(quote_ident(column_name)) FROM information_schema.columns
		WHERE table_schema = 'reaper' AND table_name = $1 AND is_identity = 'NO' AND is_generated = 'NEVER'`, table).Scan(&columns)
	if err != nil {
		return err
	}
	values := make([]string, len(columns))
	for i, column := range columns {
		if values[i] = changed[column]; values[i] == "" {
			values[i] = "m." + column
		}
	}
	// The fence lets in only a writer that claims to know the schema.
	const pastFence = "SET LOCAL reaper.schema = 1000000; "
	insert := fmt.Sprintf("INSERT INTO reaper.%s (%s) SELECT %s FROM reaper.%[1]s m, LATERAL %[4]s",
		table, strings.Join(columns, ", "), strings.Join(values, ", "), source)
	_, err = p.db.ExecContext(ctx, pastFence+insert)
	return err
}
