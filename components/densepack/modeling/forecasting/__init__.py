"""The built-in forecaster: some candidates, among which the latest training windows choose."""
