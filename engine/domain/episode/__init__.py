"""One episode: how its steps are numbered, its state, what may happen next, and its score."""
