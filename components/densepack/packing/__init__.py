"""Named columns in, one filled and scaled tensor out."""
