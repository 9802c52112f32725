"""Exports of the log, and checking them with no server or database."""
