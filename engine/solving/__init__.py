"""How an answer is got. Each way is a `Solver`, and the runner treats them all alike."""
