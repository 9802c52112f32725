-- A command's worker is private: it runs that command's episodes and no others.
ALTER TABLE workers ADD COLUMN private boolean NOT NULL DEFAULT false;

-- Episodes that only one private worker may run. A row outlives its worker, until the episode is failed for it.
CREATE TABLE holds (
    episode text PRIMARY KEY,
    worker text NOT NULL
);
