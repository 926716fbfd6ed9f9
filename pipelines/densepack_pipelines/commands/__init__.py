"""The subcommands of `densepack`, one to a file, and what they share."""
