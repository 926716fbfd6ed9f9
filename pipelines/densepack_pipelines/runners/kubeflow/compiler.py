"""Compiles a pipeline to a `PipelineSpec`, which Vertex AI and KFP 2 both take."""

import json
from pathlib import Path
from typing import Any

import yaml
from tfx.orchestration.kubeflow.v2 import kubeflow_v2_dag_runner as v2

from densepack.core.errors import InputError
from densepack_pipelines.config import Config, Predicting, Resources
from densepack_pipelines.pipeline import build_pipeline, build_predict_pipeline
from densepack_pipelines.runners.kubeflow import consoles, entrypoint, long_values, preflight


def parameters(config: Config, predicting: Predicting | None = None) -> dict[str, str]:
    """Returns the values of the run-time parameters, of the first pipeline or of the second."""
    paths = {f"data_{key}": path for key, path in config.data.paths.items()}
    if predicting:
        paths = {"data": predicting.data, "out": predicting.out}
    return {"root": config.root} | paths


def compile_spec(
    config: Config, predicting: Predicting | None = None, force: bool = False
) -> dict[str, Any]:
    """Returns the spec, with the config's root and data as the parameters' defaults."""
    image = config.kubeflow.image
    if predicting:
        pipeline = build_predict_pipeline(_with_worker_image(config), *predicting, remote=True)
    else:
        pipeline = build_pipeline(_with_worker_image(config), remote=True, force=force)
    settings = v2.KubeflowV2DagRunnerConfig(
        default_image=image,
        default_commands=["python", "-m", entrypoint.__name__],
        use_pipeline_spec_2_1=True,
    )
    spec = v2.KubeflowV2DagRunner(settings).run(pipeline, write_out=False)["pipelineSpec"]
    spec["defaultPipelineRoot"] = pipeline.pipeline_info.pipeline_root
    for name, value in parameters(config, predicting).items():
        spec["root"]["inputDefinitions"]["parameters"][name] |= {
            "defaultValue": value,
            "isOptional": True,
        }
    by_step: dict[str, Resources] = {
        str(step): own for step, own in config.kubeflow.resources.items()
    }
    for step, component in spec["components"].items():
        asked = [
            by_step[key].model_dump(exclude_unset=True)
            for key in ("default", step)
            if key in by_step
        ]
        container = spec["deploymentSpec"]["executors"][component["executorLabel"]]["container"]
        resources = Resources(**{key: value for layer in asked for key, value in layer.items()})
        if limits := _limits(resources, config.kubeflow.target):
            container["resources"] = limits
        long_values.move_to_arguments(spec["root"]["dag"]["tasks"][step], container)
        consoles.retype(component)
        if config.kubeflow.target == "kfp":
            long_values.check_for_kfp(container)
    return spec


def write_spec(
    config: Config, out: Path, predicting: Predicting | None = None, force: bool = False
) -> None:
    """Writes the spec as YAML or, if the name says so, as JSON."""
    if config.kubeflow.target == "kfp" and out.suffix not in (".yaml", ".yml"):
        raise InputError(f"KFP takes only YAML; name the file {out.with_suffix('.yaml')}")
    if out.is_file() and out.stat().st_size and not _is_a_spec(out.read_bytes()):
        raise InputError(
            f"--out {out} exists, and is no spec that densepack compiled; "
            "choose another name, or remove the file"
        )
    spec = compile_spec(config, predicting, force)
    out.parent.mkdir(parents=True, exist_ok=True)
    as_json = out.suffix == ".json"
    out.write_text(json.dumps(spec, indent=1, sort_keys=True) if as_json else yaml.safe_dump(spec))


def _is_a_spec(content: bytes) -> bool:
    return b"deploymentSpec" in content and entrypoint.__name__.encode() in content


def _with_worker_image(config: Config) -> Config:
    """Dataflow's workers run the steps' own image, unless the config names another."""
    if not preflight.on_dataflow(config):
        return config
    arguments = (f"--sdk_container_image={config.kubeflow.image}", *config.beam.args)
    return config.model_copy(update={"beam": config.beam.model_copy(update={"args": arguments})})


def _limits(resources: Resources, target: str | None) -> dict[str, Any]:
    """Gives each limit in its old field and its new one, as the KFP compiler itself does."""
    limits: dict[str, Any] = {}
    if resources.cpu:
        limits |= {"cpuLimit": resources.cpu, "resourceCpuLimit": f"{resources.cpu:g}"}
    if resources.memory_gb:
        limits |= {
            "memoryLimit": resources.memory_gb,
            "resourceMemoryLimit": f"{resources.memory_gb:g}G",
        }
    if resources.accelerator:
        kind, count = resources.accelerator, str(resources.accelerator_count)
        # Vertex AI takes the name of a model, and KFP that of a Kubernetes resource.
        kind = "nvidia.com/gpu" if target == "kfp" and kind.upper().startswith("NVIDIA_") else kind
        limits["accelerator"] = {
            "type": kind,
            "count": count,
            "resourceType": kind,
            "resourceCount": count,
        }
    return limits
