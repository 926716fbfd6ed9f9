# For a Flink cluster. This config has not been run: see docs/cloud.md.
# Each task manager needs a worker pool beside it, as in portable.yaml. The jar is the Maven artifact
# org.apache.beam:beam-runners-flink-1.20-job-server, in the version of the installed Beam.
beam:
  args:
    - --runner=FlinkRunner
    - --flink_master=localhost:8081
    - --flink_version=1.20
    - --flink_job_server_jar=beam-runners-flink-1.20-job-server.jar
    - --parallelism=2
    - --number_of_execution_retries=3
    - --environment_type=EXTERNAL
    - --environment_config=localhost:50000
    - --sdk_location=container
