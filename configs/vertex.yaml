# Replace my-project and my-bucket.
root: gs://my-bucket/traffic
data:
  path: gs://my-bucket/data/days.csv
kubeflow:
  target: vertex
  image: us-central1-docker.pkg.dev/my-project/densepack/densepack:0.1.0
  project: my-project
  region: us-central1
  service_account: densepack@my-project.iam.gserviceaccount.com
  resources:
    default: {cpu: 2, memory_gb: 8}
    Trainer: {cpu: 4, memory_gb: 16}
