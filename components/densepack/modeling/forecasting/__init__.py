"""The built-in forecaster: a few candidates, among which the latest training rows choose."""
