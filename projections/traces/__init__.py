"""Which of an episode's events are calls: to a model, a judge or a sandbox."""
