ALTER TABLE users ADD builds_images boolean NOT NULL DEFAULT false;
-- Not unique: earlier releases allowed names that differ only in letter case.
CREATE INDEX ON users (lower(name));

-- Null for keys that were made before this was recorded.
ALTER TABLE api_keys ADD created_by text, ADD created_with text;

-- What running episodes are waiting for. Workers write it again every few seconds.
CREATE UNLOGGED TABLE holdups (
    episode text PRIMARY KEY,
    code text NOT NULL,
    message text NOT NULL,
    noted_at timestamptz NOT NULL DEFAULT now()
);
