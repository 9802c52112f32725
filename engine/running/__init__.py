"""Running episodes: the journal that records one, the runner that drives it, and the worker that hosts both."""
