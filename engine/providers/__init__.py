"""Calls to models: one client, one retry policy, and a thin adapter for each protocol."""
