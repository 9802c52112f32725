-- A cap on the cost of several episodes together, in nanodollars, and what all workers have spent under it.
CREATE TABLE shared_caps (
    id text COLLATE "C" PRIMARY KEY,
    cap bigint NOT NULL,
    spent bigint NOT NULL
);

CREATE TABLE cap_sharers (
    episode text COLLATE "C" PRIMARY KEY,
    shared_cap text COLLATE "C" NOT NULL REFERENCES shared_caps
);
