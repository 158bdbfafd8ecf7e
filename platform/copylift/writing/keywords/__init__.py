"""Copy from a set of keywords."""
