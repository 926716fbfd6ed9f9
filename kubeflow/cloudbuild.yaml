# From the repository's root:
# gcloud builds submit --config kubeflow/cloudbuild.yaml --substitutions _IMAGE=IMAGE
steps:
  - name: gcr.io/cloud-builders/docker
    args: [build, --file, kubeflow/Dockerfile, --tag, "${_IMAGE}", .]
images: ["${_IMAGE}"]
timeout: 1800s
