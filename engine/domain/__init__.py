"""The pure rules: the live system, a rebuild and an offline replay all call this code."""
