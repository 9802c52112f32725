-- What each user's calls have cost, by the minute. Workers add to it and read it between calls, so it cannot
-- be a projection, which trails the log. Rows older than a day are deleted.
CREATE TABLE spending (
    owner text COLLATE "C" NOT NULL,
    minute bigint NOT NULL,
    latest_us bigint NOT NULL,
    tokens bigint NOT NULL,
    nanodollars bigint NOT NULL,
    PRIMARY KEY (owner, minute)
) WITH (fillfactor = 50);

DO $$
BEGIN
    IF to_regclass('history.usage') IS NOT NULL THEN
        INSERT INTO spending SELECT owner, minute, latest_us, tokens, 0 FROM history.usage WHERE tokens > 0;
    END IF;
END $$;
