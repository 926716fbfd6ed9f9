"""The sections of a config: typed, immutable, and the same after a trip through JSON."""
