"""Runs untrusted Python programs in isolation."""
