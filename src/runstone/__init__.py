"""Runstone: a run engine for AI evaluations, with scores that anyone can recompute."""

__version__ = "0.1.0"
