"""From the bytes of users' files to batches of numbers and text. Nothing here loads TensorFlow."""
