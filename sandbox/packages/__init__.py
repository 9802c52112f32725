"""A challenge's own Python packages: choosing their wheels once, and getting exactly those again."""
