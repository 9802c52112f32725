"""Local records: runs of a harness, checks of those runs, and comparisons between them."""
