"""Lists of challenges, skills, environments, suite runs and submissions."""
