"""The one reader of users' files. Nothing here loads TensorFlow."""
