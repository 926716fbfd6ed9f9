# For a Flink cluster. This config has not been run: see docs/cloud.md.
# Run Beam's job server for Flink beside the cluster, in the version of the installed Beam. Its image is
# apache/beam_flink1.20_job_server. FlinkRunner would start one itself, but densepack's image has no Java.
# Each task manager needs a worker pool beside it, as in portable.yaml.
beam:
  args:
    - --runner=PortableRunner
    - --job_endpoint=localhost:8099
    - --parallelism=2
    - --number_of_execution_retries=3
    - --environment_type=EXTERNAL
    - --environment_config=localhost:50000
    - --sdk_location=container
