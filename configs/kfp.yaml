# Replace my-project and my-bucket. The host is the one that this command opens:
# kubectl -n kubeflow port-forward svc/ml-pipeline-ui 8080:80
root: gs://my-bucket/traffic
data:
  path: gs://my-bucket/data/days.csv
kubeflow:
  target: kfp
  image: us-central1-docker.pkg.dev/my-project/densepack/densepack:0.1.0
  host: http://localhost:8080
  resources:
    default: {cpu: 2, memory_gb: 8}
