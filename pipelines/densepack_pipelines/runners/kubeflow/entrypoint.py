"""The command of every step's container: TFX's own entrypoint, given an input that it can read.

Open-source KFP 2 sends input artifacts without their types, and adds an output that TFX cannot
import. Vertex AI does neither, and one image serves both.
"""

import argparse
import json
import sys
from typing import Any

from absl import app
from tfx.orchestration.kubeflow.v2.container import kubeflow_v2_run_executor

from densepack._upstream import kubeflow
from densepack.core.errors import InputError, Refused
from densepack.core.storage.bucket import Bucket
from densepack_pipelines.runners.kubeflow import consoles, long_values

_KFP_LOGS = "executor-logs"


def mend(invocation: dict[str, Any], inputs_spec: dict[str, Any]) -> None:
    """Edits an ExecutorInput: types come from the component's spec, and the log output goes."""
    for key, entry in invocation.get("inputs", {}).get("artifacts", {}).items():
        for artifact in entry.get("artifacts", []):
            if not artifact.get("type", {}).get("instanceSchema"):
                artifact["type"] = inputs_spec["artifacts"][key]["artifactType"]
    invocation["outputs"].get("artifacts", {}).pop(_KFP_LOGS, None)
    consoles.restore(invocation["outputs"].get("artifacts", {}))


def main(parsed: tuple[argparse.Namespace, list[str]]) -> None:
    """Runs one step. Bad input exits with status 2 and a refusal with 3, as locally."""
    arguments, others = parsed
    invocation = json.loads(arguments.json_serialized_invocation_args)
    # KFP's launcher keeps the output file in the pod, and Vertex AI in the bucket.
    on_kfp = not invocation["outputs"]["outputFile"].startswith("gs://")
    mend(invocation, json.loads(arguments.json_serialized_inputs_spec_args))
    outputs = invocation["outputs"].get("artifacts", {}).values()
    uris = [artifact["uri"] for entry in outputs for artifact in entry["artifacts"]]
    others = long_values.restore(invocation, others)
    arguments.json_serialized_invocation_args = json.dumps(invocation)
    try:
        if foreign := [uri for uri in uris if uri.startswith(("minio://", "s3://"))]:
            raise InputError(
                f"the run's pipeline root is in {foreign[0].partition(':')[0]}://, which is not "
                "supported. KFP ignores the root in the spec, so give the run one in gs://"
            )
        kubeflow_v2_run_executor.main((arguments, others))
    except (InputError, Refused) as error:
        print(error, file=sys.stderr)
        sys.exit(3 if isinstance(error, Refused) else 2)
    consoles.point_at_the_page(invocation["outputs"]["outputFile"])
    if on_kfp and (in_buckets := [uri for uri in uris if uri.startswith("gs://")]):
        bucket = Bucket()
        for uri in in_buckets:  # KFP would fail to download the markers.
            bucket.delete_folder_markers(uri)


if __name__ == "__main__":
    app.run(main, flags_parser=kubeflow.parse_flags)
