-- +goose Up

-- These serve the triggers that "reaper watch" puts on an application's tables. They
-- read and write nothing, and run with the rights of their caller.

-- The tenant whose namespace holds a name, or NULL if it lies outside. It follows events.Bucket.Owner.
-- +goose StatementBegin
CREATE FUNCTION reaper.tenant_of(namespace text, stated text, name text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    tenant text := nullif(stated, '');
    segment text;
    suffix text;
BEGIN
    IF strpos(namespace, '{tenant}') = 0 THEN
        tenant := coalesce(tenant, 'default');
    ELSIF tenant IS NULL THEN
        segment := split_part(substr(name, strpos(namespace, '{tenant}')), '/', 1);
        suffix := split_part(split_part(namespace, '{tenant}', 2), '/', 1);
        tenant := nullif(left(segment, greatest(0, length(segment) - length(suffix))), '');
    END IF;
    RETURN CASE WHEN name <> '' AND starts_with(name, replace(namespace, '{tenant}', tenant)) THEN tenant END;
END $$;
-- +goose StatementEnd

-- The bodies of object.superseded for what a row named before a change, and names no longer.
-- old_keys starts with the row's key. What goes along with that key is listed as its
-- derivative, and so stays if the key does. Anything else gets an event of its own.
-- +goose StatementBegin
CREATE FUNCTION reaper.superseded_events(bucket text, namespace text, any_prefix boolean, grace text,
    stated_tenant text, owner text, old_keys text[], old_prefixes text[], new_keys text[], new_prefixes text[])
RETURNS jsonb[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- A name that is cut to this is still too long for a key, so its event becomes a dead letter.
    longest CONSTANT int := 2000;
    common jsonb := jsonb_strip_nulls(jsonb_build_object('bucket', bucket, 'grace', grace,
        'owner', CASE WHEN octet_length(owner) <= 256 THEN owner END));
    bodies jsonb[] := '{}';
    derivatives jsonb := '[]';
    key_tenant text;
    tenant text;
    name text;
    below text;
BEGIN
    -- The trigger turns this into a warning. From reaper.enqueue it would fail the application's statement.
    IF NOT has_function_privilege('reaper.enqueue(text, jsonb)'::regprocedure, 'EXECUTE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('role %I may not call reaper.enqueue', current_user);
    END IF;

    FOR i IN 1 .. cardinality(old_keys) LOOP
        name := old_keys[i];
        CONTINUE WHEN array_position(new_keys, name) IS NOT NULL OR array_position(old_keys, name) < i;
        tenant := reaper.tenant_of(namespace, stated_tenant, name);
        -- 'media/' || '' is what an empty column gives, and no object.
        CONTINUE WHEN tenant IS NULL OR right(name, 1) = '/';
        IF i = 1 THEN
            key_tenant := tenant;
        ELSIF tenant = key_tenant THEN
            derivatives := derivatives || jsonb_build_object('key', left(name, longest));
        ELSE
            bodies := bodies || (common || jsonb_build_object('tenant_id', left(tenant, longest), 'key', left(name, longest)));
        END IF;
    END LOOP;

    FOREACH name IN ARRAY old_prefixes LOOP
        CONTINUE WHEN array_position(new_prefixes, name) IS NOT NULL;
        tenant := reaper.tenant_of(namespace, stated_tenant, name);
        CONTINUE WHEN tenant IS NULL;
        -- The rule of events.Layout.Resolve. It cannot apply it to a prefix that stands as its event's key.
        below := '/' || substr(name, length(replace(namespace, '{tenant}', tenant)) + 1);
        IF (right(name, 1) = '/' AND below <> '/' AND strpos(below, '//') = 0 AND (any_prefix
                OR strpos(below, '/' || (common->>'owner') || '/') > 0
                OR strpos(below, '/' || reverse(split_part(reverse(old_keys[1]), '/', 1)) || '/') > 0)) IS NOT TRUE THEN
            RAISE WARNING 'Reaper leaves % alone: it is not a folder that names its row', quote_literal(left(name, 200));
        ELSIF tenant = key_tenant THEN
            derivatives := derivatives || jsonb_build_object('prefix', left(name, longest));
        ELSE
            bodies := bodies || (common || jsonb_build_object('tenant_id', left(tenant, longest), 'key', left(name, longest),
                'derivatives', jsonb_build_array(jsonb_build_object('prefix', left(name, longest)))));
        END IF;
    END LOOP;

    IF key_tenant IS NOT NULL THEN
        bodies := bodies || (common || jsonb_strip_nulls(jsonb_build_object('tenant_id', left(key_tenant, longest),
            'key', left(old_keys[1], longest), 'derivatives', nullif(derivatives, '[]'))));
    END IF;
    RETURN bodies;
END $$;
-- +goose StatementEnd
