"""Every board, now and as it stood at any position of the log."""
