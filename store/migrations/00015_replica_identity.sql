-- +goose Up

-- The scope lock (lockScopes in tx.go) lets running transactions on items end first.
SELECT pg_advisory_xact_lock(x'52454150'::int, 2);

-- Under a publication FOR ALL TABLES, as change capture makes, Postgres refuses to
-- update or delete in a table that has neither a primary key nor a replica identity.
-- +goose StatementBegin
DO $$
DECLARE
    keyless regclass;
BEGIN
    FOR keyless IN SELECT oid FROM pg_class c WHERE relnamespace = 'reaper'::regnamespace AND relkind = 'r'
        AND pg_has_role(relowner, 'USAGE') AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
    LOOP
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', keyless);
    END LOOP;
END $$;
-- +goose StatementEnd
