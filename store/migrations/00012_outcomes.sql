-- +goose Up

SET LOCAL reaper.schema = 12;

-- The scope lock (lockScopes in tx.go) lets running transactions on items end first.
SELECT pg_advisory_xact_lock(x'52454150'::int, 2);

-- An item's own columns tell how an ordinary deletion went. Any other item has a row
-- here for each of its deletions, derived from its state; see store.Outcome.
ALTER TABLE reaper.items ADD has_outcomes boolean NOT NULL DEFAULT false;
CREATE TABLE reaper.outcomes (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_id     bigint NOT NULL,
    part        text NOT NULL,
    tenant_id   text NOT NULL,
    project_id  text NOT NULL,
    reason      text NOT NULL,
    detail      text NOT NULL,
    bytes       bigint NOT NULL,
    asked_at    timestamptz NOT NULL,
    deadline    timestamptz NOT NULL,
    finished_at timestamptz,
    remains     boolean NOT NULL,
    plan        json NOT NULL,
    UNIQUE (item_id, part)
);
CREATE INDEX outcomes_kept ON reaper.outcomes (reason, id) INCLUDE (tenant_id, bytes, deadline)
    WHERE reason IN ('rewritten', 'abandoned');

-- What one transaction's purges freed for one tenant.
CREATE TABLE reaper.reclaimed (
    at             timestamptz NOT NULL,
    tenant_id      text NOT NULL,
    measured_bytes bigint NOT NULL,
    declared_bytes bigint NOT NULL
);
INSERT INTO reaper.reclaimed
SELECT date_trunc('second', at), tenant_id, least(sum((detail->>'bytes_deleted')::bigint), 9e18),
    least(9e18, coalesce(sum((detail->>'size_bytes')::bigint) FILTER (WHERE NOT coalesce(detail->'kept', '[]')
        @> jsonb_build_array(jsonb_build_object('bucket', detail->'bucket', 'key', detail->'key'))), 0))
FROM reaper.audit WHERE (detail->>'objects_deleted')::bigint > 0 GROUP BY 1, 2 ORDER BY 1;
CREATE INDEX reclaimed_at ON reaper.reclaimed (at);

-- With the id and the tenant, lists and their totals are found from the relay's indexes alone.
DROP INDEX reaper.cleanups_due;
CREATE INDEX cleanups_due ON reaper.cleanups (due_at) INCLUDE (id, bytes, deadline, sent_at, reason, tenant_id)
    WHERE due_at IS NOT NULL;

-- Settle every stored item again, which fills reaper.outcomes.
INSERT INTO reaper.cascades (tenant_id, project_id) SELECT '*', '' WHERE EXISTS (SELECT FROM reaper.items)
ON CONFLICT (tenant_id, project_id) DO UPDATE SET after_tenant = '', after_kind = '', after_name = '';
