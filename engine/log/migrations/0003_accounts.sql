-- Accounts stay out of the log, which is permanent and exported. Of every secret, only a hash is stored.
CREATE TABLE users (
    name text PRIMARY KEY,
    operator boolean NOT NULL DEFAULT false,
    disabled boolean NOT NULL DEFAULT false,
    password_hash text,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE api_keys (
    id text PRIMARY KEY,
    secret_hash bytea NOT NULL UNIQUE,
    user_name text NOT NULL REFERENCES users,
    label text NOT NULL,
    scopes text[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_used_at timestamptz,
    revoked_at timestamptz
);
CREATE INDEX ON api_keys (user_name, id);

CREATE TABLE sessions (
    secret_hash bytea PRIMARY KEY,
    user_name text NOT NULL REFERENCES users,
    expires_at timestamptz NOT NULL
);

-- One-time links that set a password.
CREATE TABLE invitations (
    user_name text PRIMARY KEY REFERENCES users,
    secret_hash bytea NOT NULL UNIQUE,
    expires_at timestamptz NOT NULL
);

CREATE TABLE sign_in_attempts (
    subject text NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON sign_in_attempts (subject, at);

-- `resource_id` is chosen before the work is done, so a retry after a crash makes the same resource.
CREATE TABLE idempotency_keys (
    user_name text NOT NULL,
    key text NOT NULL,
    request_digest text NOT NULL,
    resource_id text NOT NULL,
    response bytea,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (user_name, key)
);
CREATE INDEX ON idempotency_keys (created_at);
