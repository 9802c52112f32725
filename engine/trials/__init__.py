"""Running one trial: its life in `attempt.py`, what its agent may do in `work.py`, and the agent itself."""
