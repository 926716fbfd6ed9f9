"""The parser of the flags that TFX's Kubeflow entrypoint takes."""

from tfx.orchestration.kubeflow.v2.container import kubeflow_v2_run_executor

parse_flags = kubeflow_v2_run_executor._parse_flags
