"""Runs a compiled pipeline as Vertex AI or open-source KFP 2 would, knowing only its file.

Each task's own command runs as a subprocess. What the harness does not implement, it refuses.
"""

import gc
import graphlib
import itertools
import json
import multiprocessing
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import yaml

_ids = itertools.count(1)
_PRELOADED = [
    "densepack.components",
    "densepack_pipelines.pipeline",
    "tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor",
]


class TaskFailed(Exception):
    pass


def run(spec_file, folder, dialect, parameters, command=None, forked=False, artifacts=None):
    """Returns each task's output artifacts. `command` replaces the compiled one.

    With `forked`, each task's process starts as a copy of one that has imported the steps already.
    `artifacts` is the pipeline root, which by default is `folder`.
    """
    spec = yaml.safe_load(Path(spec_file).read_text())
    tasks = spec["root"]["dag"]["tasks"]
    assert parameters.keys() == spec["root"]["inputDefinitions"]["parameters"].keys()
    order = graphlib.TopologicalSorter({n: t.get("dependentTasks", []) for n, t in tasks.items()})
    outputs = {}
    for name in order.static_order():
        task, component = tasks[name], spec["components"][tasks[name]["componentRef"]["name"]]
        executor = spec["deploymentSpec"]["executors"][component["executorLabel"]]
        assert re.fullmatch(r"[A-Za-z0-9-]{1,128}", name), "Argo would refuse this name"
        assert task.keys() <= {"componentRef", "dependentTasks", "inputs", "taskInfo"}
        assert executor.keys() == {"container"} and "lifecycle" not in executor["container"]

        invocation = _invocation(task, component, folder / name, dialect, parameters, outputs)
        for key, entry in invocation["outputs"]["artifacts"].items() if artifacts else ():
            entry["artifacts"][0]["uri"] = f"{artifacts}/{name}/{key}"
        arguments = [
            json.dumps(invocation) if a == "{{$}}" else a for a in executor["container"]["args"]
        ]
        assert not any("{{" in a for a in executor["container"]["args"] if a != "{{$}}")
        elsewhere = folder / "elsewhere"
        elsewhere.mkdir(parents=True, exist_ok=True)
        line = [*(command or executor["container"]["command"]), *arguments]
        status = (_in_a_fork if forked else _in_a_new_process)(
            line, elsewhere, log := elsewhere / "log"
        )
        if status:
            raise TaskFailed(f"{name} exited with {status}: {log.read_text()[-2000:]}", outputs)
        reported = json.loads(Path(invocation["outputs"]["outputFile"]).read_text()).get(
            "artifacts", {}
        )
        outputs[name] = {
            key: invocation["outputs"]["artifacts"][key]["artifacts"][0] | entry["artifacts"][0]
            for key, entry in reported.items()
        }
    return outputs


def _in_a_new_process(line, folder, log):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with log.open("w") as file:
        done = subprocess.run(
            line, cwd=folder, env=os.environ | {"PATH": path}, stdout=file, stderr=file
        )
    return done.returncode


def _in_a_fork(line, folder, log):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    process = context.Process(target=_as_main, args=(line, folder, log))
    process.start()
    process.join()
    return process.exitcode


def _as_main(line, folder, log):
    assert line[:2] == ["python", "-m"]
    gc.freeze()  # A collection would copy every page of the inherited objects.
    gc.set_threshold(200_000)
    os.chdir(folder)
    with log.open("w") as file:
        os.dup2(file.fileno(), 2)
    sys.argv = line[2:]
    runpy.run_module(line[2], run_name="__main__", alter_sys=True)


def _invocation(task, component, folder, dialect, parameters, outputs):
    values = {}
    for key, source in task["inputs"].get("parameters", {}).items():
        given = source.get("componentInputParameter")
        values[key] = parameters[given] if given else source["runtimeValue"]["constant"]
    inputs = {}
    for key, source in task["inputs"].get("artifacts", {}).items():
        link = source["taskOutputArtifact"]
        artifact = outputs[link["producerTask"]][link["outputArtifactKey"]]
        inputs[key] = {"artifacts": [_as_kfp_input(artifact) if dialect == "kfp" else artifact]}

    declared = component.get("outputDefinitions", {}).get("artifacts", {})
    types = {key: output["artifactType"] for key, output in declared.items()}
    if dialect == "kfp":
        types["executor-logs"] = {"schemaTitle": "system.Artifact"}
    prefix = (
        "" if dialect == "kfp" else "projects/1/locations/here/metadataStores/default/artifacts/"
    )
    made = {
        key: {
            "artifacts": [{"name": f"{prefix}{next(_ids)}", "type": kind, "uri": str(folder / key)}]
        }
        for key, kind in types.items()
    }
    return {
        "inputs": {"parameterValues": values, "artifacts": inputs},
        "outputs": {"artifacts": made, "outputFile": str(folder / "executor_output.json")},
    }


def _as_kfp_input(artifact):
    def reshaped(value):
        assert value is not None, "KFP fails on a null property"
        wrapper = {dict: "struct", list: "list"}.get(type(value))
        return {wrapper: value} if wrapper else int(value) if isinstance(value, bool) else value

    metadata = {key: reshaped(value) for key, value in artifact.get("metadata", {}).items()}
    metadata |= {"display_name": "input", "store_session_info": "{}"}
    return artifact | {"type": {"instanceSchema": ""}, "metadata": metadata}
