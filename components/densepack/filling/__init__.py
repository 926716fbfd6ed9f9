"""`densepack fill`: data with its gaps filled, by what the data itself shows."""
