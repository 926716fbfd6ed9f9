"""Small parts that every other folder uses."""
