"""From a model's reply to a verdict, with no I/O. `evaluator` is the way in."""
