-- One row, locked by every append. A sequence would let a reader pass an event that commits late.
CREATE TABLE log_head (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    size bigint NOT NULL,
    time_us bigint NOT NULL
) WITH (fillfactor = 10);
INSERT INTO log_head (size, time_us) VALUES (0, 0);

-- Tells this deployment's containers and checkpoints from another's.
CREATE TABLE installation (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id text NOT NULL
);
INSERT INTO installation (id) VALUES (replace(gen_random_uuid()::text, '-', ''));

-- The body is bytea because its exact bytes are hashed: jsonb reorders keys and rejects NUL.
CREATE TABLE events (
    position bigint PRIMARY KEY,
    time_us bigint NOT NULL,
    version integer NOT NULL,
    stream text COLLATE "C" NOT NULL,
    type text COLLATE "C" NOT NULL,
    salt bytea NOT NULL,
    body bytea NOT NULL,
    content_commitment bytea,
    previous_hash bytea NOT NULL,
    hash bytea NOT NULL,
    UNIQUE (stream, version)
);

-- An event's content. Erasing sets both columns to NULL.
CREATE TABLE blobs (
    position bigint PRIMARY KEY,
    salt bytea,
    content bytea
);

-- Content is compressed while the head is locked, and the default method is much slower.
DO $$
BEGIN
    ALTER TABLE blobs ALTER content SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END $$;

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% on % is refused: the log is append-only', TG_OP, TG_TABLE_NAME;
END $$;

CREATE FUNCTION allow_only_erasure() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.position = OLD.position AND NEW.salt IS NULL AND NEW.content IS NULL AND EXISTS (
        SELECT FROM events
        WHERE stream = 'log' AND type = 'blob_erased/1'
          AND position(convert_to('{"position":' || OLD.position || ',', 'UTF8') IN body) = 1
    ) THEN
        RETURN NEW;
    END IF;
    RAISE EXCEPTION 'UPDATE on blobs is refused: content can only be erased, and only on the record';
END $$;

CREATE FUNCTION allow_only_growth() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'UPDATE on log_head is refused: the log cannot shrink or go back in time';
END $$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON blobs
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER erase_only BEFORE UPDATE ON blobs
    FOR EACH ROW EXECUTE FUNCTION allow_only_erasure();
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON log_head
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER grow_only BEFORE UPDATE ON log_head
    FOR EACH ROW WHEN (NEW.size < OLD.size OR NEW.time_us < OLD.time_us) EXECUTE FUNCTION allow_only_growth();

-- Writes a batch of appends, each to a different stream. Append n follows version after_versions[n] and owns
-- the next counts[n] entries of the event arrays. Returns each append's first position, or -1 for a conflict.
-- An append that is already there gives its position again, so a commit of unknown outcome can be retried.
CREATE FUNCTION append_events(
    streams text[], after_versions integer[], counts integer[],
    types text[], salts bytea[], bodies bytea[], commitments bytea[], previous_hashes bytea[], hashes bytea[],
    blob_salts bytea[], blob_contents bytea[]
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    next_position bigint;
    now_us bigint;
    results bigint[] := '{}';
    owners integer[] := '{}';
    position_shifts bigint[] := '{}';
    version_shifts integer[] := '{}';
    entries_before integer := 0;
    stream_head record;
BEGIN
    SELECT size, greatest(time_us, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)
    INTO next_position, now_us FROM log_head FOR UPDATE;

    FOR n IN 1..cardinality(streams) LOOP
        SELECT version, hash INTO stream_head FROM events WHERE stream = streams[n] ORDER BY version DESC LIMIT 1;
        position_shifts[n] := next_position - entries_before - 1;
        version_shifts[n] := after_versions[n] - entries_before;
        IF coalesce(stream_head.version, 0) = after_versions[n]
           AND (stream_head.hash IS NULL OR stream_head.hash = previous_hashes[entries_before + 1]) THEN
            results[n] := next_position;
            next_position := next_position + counts[n];
            owners := owners || array_fill(n, ARRAY[counts[n]]);
            PERFORM pg_notify('runstone_log', concat_ws(
                ' ', streams[n], after_versions[n] + counts[n], types[entries_before + counts[n]]));
        ELSE
            results[n] := coalesce((
                SELECT position FROM events
                WHERE stream = streams[n] AND version = after_versions[n] + 1 AND hash = hashes[entries_before + 1]
            ), -1);
            owners := owners || array_fill(0, ARRAY[counts[n]]);
        END IF;
        entries_before := entries_before + counts[n];
    END LOOP;

    WITH entry AS (
        SELECT position_shifts[owner] + ordinal AS position, version_shifts[owner] + ordinal AS version, given.*
        FROM unnest(owners, types, salts, bodies, commitments, previous_hashes, hashes, blob_salts, blob_contents)
            WITH ORDINALITY
            AS given (owner, type, salt, body, commitment, previous_hash, hash, blob_salt, blob_content, ordinal)
        WHERE owner > 0
    ), stored AS (
        INSERT INTO blobs SELECT position, blob_salt, blob_content FROM entry WHERE commitment IS NOT NULL
    )
    INSERT INTO events
    SELECT position, now_us, version, streams[owner], type, salt, body, commitment, previous_hash, hash FROM entry;

    UPDATE log_head SET size = next_position, time_us = now_us;
    RETURN results;
END $$;
