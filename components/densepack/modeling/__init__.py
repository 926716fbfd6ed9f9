"""Models, their training and their export."""
