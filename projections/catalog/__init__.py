"""Lists of challenges, skills, environments and submissions."""
