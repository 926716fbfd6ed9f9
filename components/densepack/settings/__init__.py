"""What a job is: typed, immutable settings that mean the same after a trip through JSON."""
