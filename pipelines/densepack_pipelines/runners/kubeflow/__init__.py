"""The pipeline on Vertex AI Pipelines and on open-source Kubeflow Pipelines 2."""
