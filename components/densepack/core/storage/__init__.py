"""The places where files lie. `core.files` is the way to them all."""
