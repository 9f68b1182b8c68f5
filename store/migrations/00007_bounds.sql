-- +goose Up

SET LOCAL reaper.schema = 7;

-- The scope lock (lockScopes in tx.go) lets running transactions on items end first.
SELECT pg_advisory_xact_lock(x'52454150'::int, 2);

-- large_bytes is the length of a record of more than 4096 bytes, and else NULL.
-- Batches are cut by it, before any record is read.
ALTER TABLE reaper.items ADD large_bytes integer;
UPDATE reaper.items SET large_bytes = octet_length(record::text) WHERE octet_length(record::text) > 4096;
CREATE INDEX items_large ON reaper.items (tenant_id, kind, name) WHERE large_bytes IS NOT NULL;
CREATE INDEX items_largest ON reaper.items (large_bytes) WHERE large_bytes IS NOT NULL;

-- One row for each element of items.protects, which the ledger writes. Of the items
-- that protect a name, the index finds the first in a scrambled order. Cleanups wait
-- for that one, so they are woken only a few times, in whatever order the items go.
CREATE TABLE reaper.protections (name bigint NOT NULL, item_id bigint NOT NULL)
    WITH (autovacuum_vacuum_scale_factor = 0.02);
INSERT INTO reaper.protections SELECT DISTINCT unnest(protects), id FROM reaper.items;
CREATE INDEX protections_name ON reaper.protections (name, hashint8(item_id));

-- One row for each name of an unresolved dead letter. file_id and tenant_id are set
-- only for a file.deleted, which does not block the cleanups of its own file.
CREATE TABLE reaper.blocked_names (
    name        bigint NOT NULL,
    file_id     text NOT NULL,
    tenant_id   text NOT NULL,
    dead_letter bigint NOT NULL,
    PRIMARY KEY (name, file_id, tenant_id, dead_letter)
);
CREATE INDEX blocked_names_letter ON reaper.blocked_names (dead_letter);

-- The items that an unresolved dead letter would have taken past a limit.
CREATE TABLE reaper.blocked_items (
    tenant_id   text NOT NULL,
    item_id     bigint NOT NULL,
    dead_letter bigint NOT NULL,
    PRIMARY KEY (tenant_id, item_id, dead_letter)
);
CREATE INDEX blocked_items_letter ON reaper.blocked_items (dead_letter);

-- +goose StatementBegin
CREATE FUNCTION reaper.block_names() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    spares_file boolean := NEW.subject = 'file.deleted' AND NEW.file_id <> '';
BEGIN
    INSERT INTO reaper.blocked_names
    SELECT DISTINCT unnest(NEW.names), CASE WHEN spares_file THEN NEW.file_id ELSE '' END,
        CASE WHEN spares_file THEN NEW.tenant_id ELSE '' END, NEW.id
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER block_names AFTER INSERT OR UPDATE OF names ON reaper.dead_letters
    FOR EACH ROW WHEN (NEW.resolution = '' AND NEW.names IS NOT NULL) EXECUTE FUNCTION reaper.block_names();
INSERT INTO reaper.blocked_names SELECT DISTINCT unnest(names), '', '', id FROM reaper.dead_letters WHERE resolution = '';

-- +goose StatementBegin
CREATE FUNCTION reaper.unblock() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    DELETE FROM reaper.blocked_names WHERE dead_letter = NEW.id;
    DELETE FROM reaper.blocked_items WHERE dead_letter = NEW.id;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER unblock AFTER UPDATE OF resolution ON reaper.dead_letters
    FOR EACH ROW WHEN (NEW.resolution <> '') EXECUTE FUNCTION reaper.unblock();

CREATE INDEX dead_letters_file ON reaper.dead_letters (file_id) WHERE resolution = '';

-- Items that a cascade has passed without settling them, because Postgres refused its step.
CREATE TABLE reaper.unsettled (
    tenant_id  text NOT NULL,
    kind       text NOT NULL,
    name       text NOT NULL,
    project_id text NOT NULL,
    attempts   integer NOT NULL DEFAULT 0,
    due_at     timestamptz NOT NULL DEFAULT now(),
    error      text NOT NULL DEFAULT '',
    PRIMARY KEY (tenant_id, kind, name)
);
CREATE INDEX unsettled_due ON reaper.unsettled (due_at);

-- Settle every stored item again, so that its open cleanups come under today's rules.
INSERT INTO reaper.cascades (tenant_id, project_id) SELECT '*', '' WHERE EXISTS (SELECT FROM reaper.items)
ON CONFLICT (tenant_id, project_id) DO UPDATE SET after_tenant = '', after_kind = '', after_name = '';
