"""A trial whose agent is a user's harness. `run.py` shows its life."""
