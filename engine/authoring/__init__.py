"""Reading, validating, importing and trying out challenges."""
