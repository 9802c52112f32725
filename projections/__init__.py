"""Read models that are rebuilt from the log."""
