"""The way out to model providers. Every call of an episode waits its turn here, and is paid for here."""
