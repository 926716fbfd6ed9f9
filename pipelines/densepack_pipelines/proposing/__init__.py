"""What `densepack init` makes of a file."""
