-- +goose Up

-- Triggers keep the derived tables below, so they stay right while a process
-- of the previous release writes too.

-- The scope lock (lockScopes in tx.go) lets running transactions on items end first.
SELECT pg_advisory_xact_lock(x'52454150'::int, 2);

-- large_bytes is the length of a record of more than 4096 bytes, and else NULL.
-- Batches are cut by it, before any record is read.
ALTER TABLE reaper.items ADD large_bytes integer;
UPDATE reaper.items SET large_bytes = octet_length(record::text) WHERE octet_length(record::text) > 4096;
CREATE INDEX items_large ON reaper.items (tenant_id, kind, name) WHERE large_bytes IS NOT NULL;

-- One row for each element of items.protects. Of the items that protect a name,
-- the index finds the first in a scrambled order. Cleanups wait for that one, so
-- they are woken only a few times, in whatever order the items go.
CREATE TABLE reaper.protections (name bigint NOT NULL, item_id bigint NOT NULL)
    WITH (autovacuum_vacuum_scale_factor = 0.02);
INSERT INTO reaper.protections SELECT unnest(protects), id FROM reaper.items;
CREATE INDEX protections_name ON reaper.protections (name, hashint8(item_id));

-- The settings keep a plan that was made for an empty table from scanning a full one.
-- +goose StatementBegin
CREATE FUNCTION reaper.follow_protects() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO reaper.protections SELECT unnest(protects), id FROM new_items;
    ELSIF TG_OP = 'UPDATE' THEN
        WITH changes AS (
            SELECT name, id, sum(change) AS change FROM (
                SELECT unnest(protects) AS name, id, -1 AS change FROM old_items
                UNION ALL SELECT unnest(protects), id, 1 FROM new_items) both_sides
            GROUP BY name, id HAVING sum(change) <> 0),
        added AS (INSERT INTO reaper.protections SELECT name, id FROM changes WHERE change > 0)
        DELETE FROM reaper.protections WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM reaper.protections p
                WHERE p.name = c.name AND hashint8(p.item_id) = hashint8(c.id) AND p.item_id = c.id)
            FROM changes c WHERE change < 0));
    ELSE
        DELETE FROM reaper.protections WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM reaper.protections p
                WHERE p.name = o.name AND hashint8(p.item_id) = hashint8(o.id) AND p.item_id = o.id)
            FROM (SELECT unnest(protects) AS name, id FROM old_items) o));
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER protects_inserted AFTER INSERT ON reaper.items REFERENCING NEW TABLE AS new_items
    FOR EACH STATEMENT EXECUTE FUNCTION reaper.follow_protects();
CREATE TRIGGER protects_updated AFTER UPDATE ON reaper.items REFERENCING OLD TABLE AS old_items NEW TABLE AS new_items
    FOR EACH STATEMENT EXECUTE FUNCTION reaper.follow_protects();
CREATE TRIGGER protects_deleted AFTER DELETE ON reaper.items REFERENCING OLD TABLE AS old_items
    FOR EACH STATEMENT EXECUTE FUNCTION reaper.follow_protects();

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
