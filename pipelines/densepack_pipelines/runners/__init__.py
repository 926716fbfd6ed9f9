"""What starts the pipeline: on this machine, from Python, or on Kubeflow."""
