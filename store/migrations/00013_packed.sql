-- +goose Up

-- The scope lock (lockScopes in tx.go) lets running transactions on items end first.
SELECT pg_advisory_xact_lock(x'52454150'::int, 2);

-- A small record is in `packed` (see packed.go), with the latest time at which one of its events was stored or
-- applied. Its `record` is then the number 0, on which an older program fails rather than see no facts.
-- An item whose only purge is an ordinary one has claimed_at, purged_at and objects in place of `purges`.
-- Rows take these forms when they are next written.
ALTER TABLE reaper.items ADD IF NOT EXISTS packed bytea, ADD IF NOT EXISTS last_event_at timestamptz,
    ADD IF NOT EXISTS claimed_at timestamptz, ADD IF NOT EXISTS objects bigint;

-- A batch changes all the rows of a page at once. With room for a second version of each, none leaves
-- its page, the claim adds no index entry, and the finish takes the place of the first version.
ALTER TABLE reaper.items SET (fillfactor = 50);
