"""Whether the data and the model are good enough."""
