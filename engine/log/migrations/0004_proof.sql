-- Roots of the Merkle tree's full subtrees of 256 leaves and more. Smaller ones are hashed from the events on
-- demand, so this holds one row for 128 events. It is a cache: emptied, it fills again.
CREATE TABLE subtrees (
    width bigint NOT NULL,
    start bigint NOT NULL,
    hash bytea NOT NULL,
    PRIMARY KEY (width, start)
);

-- The newest signed checkpoint. Each signer also keeps its own outside the database, where no restore reaches.
CREATE TABLE latest_checkpoint (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    note text NOT NULL
);
