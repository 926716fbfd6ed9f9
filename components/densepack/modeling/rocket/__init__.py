"""The default model: many fixed features of the row, under a linear head fitted in closed form."""
