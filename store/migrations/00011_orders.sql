-- +goose Up

-- reaper.enqueue also takes object.restored, cleanup.expedited and cleanup.abandoned.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION reaper.enqueue(subject text, body jsonb) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    deletes boolean := subject IN ('file.deleted', 'upload.abandoned', 'transcode.failed',
        'object.superseded', 'project.deleted', 'tenant.deleted', 'cleanup.expedited');
BEGIN
    IF (deletes OR subject IN ('file.created', 'file.restored', 'upload.started', 'transcode.completed', 'share.created',
        'project.restored', 'tenant.restored', 'hold.placed', 'hold.released', 'object.restored', 'cleanup.abandoned',
        'snapshot.taken', 'snapshot.expired', 'snapshot.restored', 'deletions.undone')) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('reaper.enqueue: %L is not an event; give a name such as file.deleted, without nats.subject_prefix', subject);
    END IF;
    IF jsonb_typeof(body) IS DISTINCT FROM 'object' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'reaper.enqueue: the body must be a JSON object';
    END IF;
    IF coalesce(body->>'id', '') = '' THEN
        body := body || jsonb_build_object('id', gen_random_uuid());
    END IF;
    IF coalesce(body->>'time', '0001-01-01T00:00:00Z') = '0001-01-01T00:00:00Z' THEN
        body := body || jsonb_build_object('time', to_char(clock_timestamp() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'));
    END IF;
    INSERT INTO reaper.outbox (subject, body, protects) VALUES (subject, body::text, NOT deletes);
END $$;
-- +goose StatementEnd
