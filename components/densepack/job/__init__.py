"""A whole job: as the user asked for it, and as its files resolved it."""
