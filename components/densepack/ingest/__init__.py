"""From a dataset to labelled rows in two splits, with all that was found out on the way."""
