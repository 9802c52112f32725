"""Events, deciders, the log, the runner, judges, model providers and proofs."""
