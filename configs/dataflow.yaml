# Lay this over vertex.yaml or kfp.yaml. The workers run kubeflow.image.
beam:
  args:
    - --runner=DataflowRunner
    - --project=my-project
    - --region=us-central1
    - --temp_location=gs://my-bucket/dataflow
    - --service_account_email=densepack@my-project.iam.gserviceaccount.com
    - --sdk_location=container
    - --experiments=use_runner_v2
    - --machine_type=n2-standard-4
    - --disk_size_gb=50
