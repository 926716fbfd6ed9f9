# Runs the Beam steps on any job server of Beam's portability framework, such as Prism. Start both:
#   prism -job_port=8099
#   python -m apache_beam.runners.worker.worker_pool_main --service_port=8100
# The pool starts the `python` on its PATH, which needs densepack. The workers must reach the data
# and the root by the same paths.
beam:
  args:
    - --runner=PortableRunner
    - --job_endpoint=localhost:8099
    - --environment_type=EXTERNAL
    - --environment_config=localhost:8100
    - --sdk_location=container
