"""What episodes are made from: challenges, skills and environments, each a stream of immutable versions."""
