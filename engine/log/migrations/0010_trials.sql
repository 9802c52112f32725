-- What a worker offers to trials, or why it offers nothing.
ALTER TABLE workers ADD COLUMN workspaces bytea, ADD COLUMN workspace_problem text;

-- What each trial of an episode with a cost cap has spent, and which worker has a call of its in flight.
-- Workers lock and read these rows before each call, so they cannot be a projection, which trails the log.
CREATE TABLE trial_costs (
    episode text COLLATE "C" NOT NULL,
    draw integer NOT NULL,
    nanodollars bigint NOT NULL,
    dearest_call bigint,
    calling text,
    PRIMARY KEY (episode, draw)
) WITH (fillfactor = 50);

-- The ids that a challenge version's images were given when they were first needed, by a digest of their inputs.
CREATE TABLE image_pins (
    inputs text COLLATE "C" PRIMARY KEY,
    agent text NOT NULL,
    verifier text,
    used_at timestamptz NOT NULL DEFAULT now()
);

-- Images on their way to other engines. They are only copies, so neither the write-ahead log nor a backup has them.
CREATE UNLOGGED TABLE image_chunks (
    image text COLLATE "C" NOT NULL,
    number integer NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (image, number)
);
ALTER TABLE image_chunks ALTER data SET STORAGE EXTERNAL;
