"""Watches the served model: scores it on new data, and says whether it has degraded."""
