"""One file for each task: its label, loss, outputs, metrics, naive guess, columns and plots."""
