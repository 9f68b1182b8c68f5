-- +goose Up

-- The scope lock (lockScopes in tx.go) lets running transactions on items end first.
SELECT pg_advisory_xact_lock(x'52454150'::int, 2);

-- A small record is in `packed` (see packed.go). Its `record` is then the number 0, on which an older
-- program fails rather than see no facts. last_event_at is set if an event came after purged_at.
-- An item whose only purge is an ordinary one has claimed_at, purged_at and objects in place of `purges`.
-- Rows take these forms when they are next written.
ALTER TABLE reaper.items ADD IF NOT EXISTS packed bytea, ADD IF NOT EXISTS last_event_at timestamptz,
    ADD IF NOT EXISTS claimed_at timestamptz, ADD IF NOT EXISTS objects bigint;

-- NULL takes no room. It stands for a file_id that is the item's name, and for an amount of zero.
ALTER TABLE reaper.items ALTER file_id DROP NOT NULL,
    ALTER used DROP NOT NULL, ALTER reserved DROP NOT NULL, ALTER trashed DROP NOT NULL;

-- A batch changes all the rows of a page at once. With room for a second version of each, which is smaller
-- for protecting nothing, none leaves its page. The claim adds no index entry, and the finish
-- takes the place of the first version.
ALTER TABLE reaper.items SET (fillfactor = 54);
