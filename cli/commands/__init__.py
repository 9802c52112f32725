"""One module for each command or group. Each parses, calls one shared function and presents."""
