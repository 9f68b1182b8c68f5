-- +goose Up

-- The scope lock (lockScopes in tx.go) lets running transactions on items end first.
SELECT pg_advisory_xact_lock(x'52454150'::int, 2);

-- The cleanups that one transaction claimed, and all their tombstones. A row only leads to the
-- cleanups, which are the truth, and stays while any of them is under its lease; see claims.go.
DROP INDEX reaper.cleanups_tombstones;
CREATE TABLE reaper.claims (token text NOT NULL, cleanups bigint[] NOT NULL, names bigint[] NOT NULL);
ALTER TABLE reaper.claims ALTER names SET STORAGE EXTERNAL;
INSERT INTO reaper.claims SELECT token, array_agg(DISTINCT id), array_agg(DISTINCT name)
FROM reaper.cleanups, unnest(tombstones) AS name WHERE token IS NOT NULL AND lease_until IS NOT NULL
GROUP BY token;
CREATE INDEX cleanups_tombstones ON reaper.cleanups USING gin (tombstones)
    WITH (gin_pending_list_limit = 256) WHERE tombstones IS NOT NULL AND (token IS NULL OR lease_until IS NULL);

-- The tombstones of each cleanup that has one of the wanted names among them.
-- +goose StatementBegin
CREATE FUNCTION reaper.tombstoned(wanted bigint[]) RETURNS TABLE (tombstones bigint[]) LANGUAGE sql STABLE AS $$
    SELECT c.tombstones FROM reaper.cleanups c
    WHERE c.tombstones && wanted AND (c.token IS NULL OR c.lease_until IS NULL)
    UNION ALL
    SELECT c.tombstones FROM reaper.claims k, unnest(k.cleanups) AS claimed (id),
        LATERAL (SELECT tombstones FROM reaper.cleanups WHERE id = claimed.id OFFSET 0) c
    WHERE k.names && wanted AND c.tombstones && wanted
$$;
-- +goose StatementEnd

-- As before, but for where it looks for the cleanups' tombstones.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION reaper.pin(bucket text, key text, ttl interval) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    segments text[] := string_to_array(key, '/');
    pinned bigint[] := ARRAY[reaper.name(bucket, key)];
    covering bigint[] := pinned;
BEGIN
    IF (bucket <> '' AND key <> '' AND ttl > interval '0') IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'reaper.pin: give a bucket, a key and a ttl above zero';
    END IF;
    IF current_setting('transaction_isolation') NOT IN ('read committed', 'read uncommitted') THEN
        RAISE feature_not_supported USING MESSAGE =
            'reaper.pin needs READ COMMITTED, as an older snapshot would hide a purge; call it before the transaction';
    END IF;
    FOR i IN 1 .. cardinality(segments) - 1 LOOP
        covering := covering || reaper.name(bucket, array_to_string(segments[1:i], '/') || '//');
    END LOOP;
    IF right(key, 1) = '/' THEN
        pinned := pinned || reaper.name(bucket, key || '/');
        covering := covering || reaper.name(bucket, key || '//');
    END IF;
    PERFORM pg_advisory_xact_lock_shared(n) FROM unnest(pinned) n;
    -- One statement, so that a tombstone which moves from one table to the other is seen in either.
    IF (SELECT count(*) FROM reaper.tombstoned(covering))
     + (SELECT count(*) FROM reaper.tombstones t WHERE t.name = ANY (covering) AND t.until > clock_timestamp()) > 0 THEN
        RETURN false;
    END IF;
    INSERT INTO reaper.pins SELECT n, clock_timestamp() + ttl FROM unnest(pinned) n;
    RETURN true;
END $$;
-- +goose StatementEnd
