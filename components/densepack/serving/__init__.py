"""Loads a pushed version, and predicts with it: from files, from a DataFrame or over HTTP."""
