"""Run history: a summary of each episode, its settled steps, and what each user has spent."""
