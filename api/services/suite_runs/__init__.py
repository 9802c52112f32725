"""Suite runs: planning one, its record, starting and stopping it, and its table."""
