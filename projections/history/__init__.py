"""Run history: a summary of each episode, its settled steps, and when each user started one."""
