"""Users, and the keys, passwords and sessions that prove who is calling."""
