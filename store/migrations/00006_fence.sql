-- +goose Up

-- The fence refuses writes from a program that lacks the latest migration, since it
-- would misread what a newer one stores. A transaction says which migration it knows
-- with SET LOCAL reaper.schema, and so must a migration that writes to these tables.

-- The scope lock (lockScopes in tx.go) lets running transactions on items end first. Of the
-- others, only one writes two of these tables: marks and then journal, the order used here.
SELECT pg_advisory_xact_lock(x'52454150'::int, 2);

-- Older programs try again after SQLSTATE 55000. A plain RAISE would make them write dead letters.
-- +goose StatementBegin
CREATE FUNCTION reaper.fence() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    applied bigint := (SELECT max(version_id) FROM reaper.migrations);
BEGIN
    IF nullif(current_setting('reaper.schema', true), '')::bigint >= applied THEN
        RETURN NULL;
    END IF;
    RAISE object_not_in_prerequisite_state USING CONSTRAINT = 'fence', MESSAGE = format(
        'a newer Reaper has migrated the schema to version %s, so this program may not change reaper.%s; upgrade it',
        applied, TG_TABLE_NAME);
END $$;
-- +goose StatementEnd

CREATE TRIGGER fence BEFORE INSERT OR UPDATE OR DELETE ON reaper.items
    FOR EACH STATEMENT EXECUTE FUNCTION reaper.fence();
CREATE TRIGGER fence BEFORE INSERT OR UPDATE OR DELETE ON reaper.dead_letters
    FOR EACH STATEMENT EXECUTE FUNCTION reaper.fence();
CREATE TRIGGER fence BEFORE INSERT OR UPDATE OR DELETE ON reaper.cascades
    FOR EACH STATEMENT EXECUTE FUNCTION reaper.fence();

-- Any program may relay cleanups, which changes only when they are looked at.
CREATE TRIGGER fence BEFORE INSERT OR DELETE OR UPDATE OF plan, progress, deadline, token, lease_until, tombstones
    ON reaper.cleanups FOR EACH STATEMENT EXECUTE FUNCTION reaper.fence();

-- An older program may not know every subject, so it must not say how far a stream is applied.
CREATE TRIGGER fence BEFORE UPDATE ON reaper.marks
    FOR EACH STATEMENT EXECUTE FUNCTION reaper.fence();

-- A batch is journaled before its ack, so it cannot ack even an event that it takes for a repeat.
CREATE TRIGGER fence BEFORE INSERT ON reaper.journal
    FOR EACH STATEMENT EXECUTE FUNCTION reaper.fence();
