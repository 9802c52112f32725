-- Workers that are alive, and what they can run. `runtime` is NULL when `problem` says why there is none.
CREATE TABLE workers (
    id text PRIMARY KEY,
    runtime bytea,
    problem text,
    episodes integer NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    seen_at timestamptz NOT NULL DEFAULT now()
);

-- A projection's tables are in the schema `name` when live, and otherwise in `name`_`role`.
-- `position` is the first event that it has not read.
CREATE TABLE projection_generations (
    name text NOT NULL,
    role text NOT NULL CHECK (role IN ('live', 'next', 'previous')),
    generation integer NOT NULL,
    code_version integer NOT NULL,
    position bigint NOT NULL DEFAULT 0,
    indexed boolean NOT NULL DEFAULT false,
    halted text,
    PRIMARY KEY (name, role)
) WITH (fillfactor = 10);

-- Rebuilds, dry runs and rollbacks, kept here so that any process can report on one.
CREATE TABLE projection_jobs (
    id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    kind text NOT NULL,
    names text[] NOT NULL,
    state text NOT NULL DEFAULT 'running',
    error text,
    differences bytea,
    started_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz
);
