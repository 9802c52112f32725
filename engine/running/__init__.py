"""Running episodes: a journal records one, a runner drives it, and a worker hosts both."""
