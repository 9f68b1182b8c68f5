-- +goose Up

-- The names that running orphan sweeps have listed. A sweep is known by when it began.
-- The table is unlogged, since a lost row only costs the sweep one request to storage.
CREATE UNLOGGED TABLE reaper.sweep_seen (
    began timestamptz NOT NULL,
    name  bigint      NOT NULL,
    PRIMARY KEY (began, name)
);
