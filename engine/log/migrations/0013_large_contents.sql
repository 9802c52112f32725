-- Writes a batch of appends, each to a different stream. Append n follows version after_versions[n] and owns
-- the next counts[n] entries of the event arrays. Returns each append's first position, or -1 for a conflict.
-- An append that is already there gives its position again, so a commit of unknown outcome can be retried.
--
-- Contents are taken by subscript. As a column of `entry`, a large one was written to temporary files and read back
-- while the head was locked. A plan made for one call's arguments would copy them, and search them from the start.
CREATE OR REPLACE FUNCTION append_events(
    streams text[], after_versions integer[], counts integer[],
    types text[], salts bytea[], bodies bytea[], commitments bytea[], previous_hashes bytea[], hashes bytea[],
    blob_salts bytea[], blob_contents bytea[]
) RETURNS bigint[] LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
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
        FROM unnest(owners, types, salts, bodies, commitments, previous_hashes, hashes, blob_salts)
            WITH ORDINALITY
            AS given (owner, type, salt, body, commitment, previous_hash, hash, blob_salt, ordinal)
        WHERE owner > 0
    ), stored AS (
        INSERT INTO blobs SELECT position, blob_salt, blob_contents[ordinal] FROM entry WHERE commitment IS NOT NULL
    )
    INSERT INTO events
    SELECT position, now_us, version, streams[owner], type, salt, body, commitment, previous_hash, hash FROM entry;

    UPDATE log_head SET size = next_position, time_us = now_us;
    RETURN results;
END $$;
