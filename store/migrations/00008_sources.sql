-- +goose Up

-- source is the subject that a message was published on, if a source reads it. Such a
-- message may yield several kinds of event, and has a dead letter for each kind.
ALTER TABLE reaper.dead_letters ADD source text NOT NULL DEFAULT '';
CREATE UNIQUE INDEX dead_letters_message ON reaper.dead_letters
    (stream, sequence, stored_at, (CASE WHEN source = '' THEN '' ELSE subject END));
ALTER TABLE reaper.dead_letters DROP CONSTRAINT dead_letters_stream_sequence_stored_at_key;
