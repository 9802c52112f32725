"""Each episode's provenance label and its grounds."""
