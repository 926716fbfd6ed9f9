"""Gives the summary and the report the artifact types that Vertex AI's and KFP's consoles show.

TFX cannot import those types, so a task has TFX's own while it runs.
"""

import json
from typing import Any

from tfx.orchestration.kubeflow.v2 import compiler_utils
from tfx.types.experimental import simple_artifacts

from densepack.core import files

_HTML = "system.HTML"
_TYPES = {  # By the name of the output.
    "summary": ("system.Metrics", simple_artifacts.Metrics),
    "report": (_HTML, simple_artifacts.File),
}


def retype(component: dict[str, Any]) -> None:
    """Edits a compiled component."""
    for side in "inputDefinitions", "outputDefinitions":
        artifacts = component.get(side, {}).get("artifacts", {})
        for name in artifacts.keys() & _TYPES.keys():
            artifacts[name]["artifactType"] = {
                "schemaTitle": _TYPES[name][0],
                "schemaVersion": "0.0.1",
            }


def restore(outputs: dict[str, Any]) -> None:
    """Edits the output artifacts of an ExecutorInput."""
    for name in outputs.keys() & _TYPES.keys():
        for artifact in outputs[name]["artifacts"]:
            artifact["type"] = {
                "instanceSchema": compiler_utils.get_artifact_schema(_TYPES[name][1]).decode()
            }


def point_at_the_page(output_file: str) -> None:
    """Edits an ExecutorOutput. A console reads an HTML artifact's URI as a file."""
    output = json.loads(files.read(output_file))
    for artifact in output.get("artifacts", {}).get("report", {}).get("artifacts", []):
        artifact["uri"] = next(iter(files.under(artifact["uri"], "*.html")), artifact["uri"])
        files.write(output_file, json.dumps(output))
