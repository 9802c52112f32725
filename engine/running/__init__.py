"""Running episodes: the runner takes steps to their verdicts, and the journal writes them down."""
