import re

import pytest
import yaml
from google.protobuf import json_format
from kfp.pipeline_spec import pipeline_spec_pb2

from densepack_pipelines import build_pipeline, load_config
from support.tables import REPOSITORY, two_kinds, write_csv

BASE, VERTEX, KFP, DATAFLOW = (
    REPOSITORY / "configs" / f"{name}.yaml" for name in ("base", "vertex", "kfp", "dataflow")
)


@pytest.mark.parametrize("overlay", [VERTEX, KFP])
def test_the_spec_is_strictly_valid_and_holds_the_local_pipeline(cli, tmp_path, overlay):
    stop = "checks.on_drift=stop"
    cli("kubeflow", "compile", BASE, overlay, "--set", stop, "--out", tmp_path / "p.yaml").ok()
    document = yaml.safe_load((tmp_path / "p.yaml").read_text())
    spec = json_format.ParseDict(document, pipeline_spec_pb2.PipelineSpec())
    json_format.ParseDict(document["deploymentSpec"], pipeline_spec_pb2.PipelineDeploymentConfig())

    here = {
        "root": tmp_path,
        "data": {"path": write_csv(tmp_path / "days.csv", *two_kinds(5, 288))},
    }
    local = build_pipeline(load_config(BASE, here, overrides=[stop]))
    edges = {step.id: {before.id for before in step.upstream_nodes} for step in local.components}
    assert {name: set(task.dependent_tasks) for name, task in spec.root.dag.tasks.items()} == edges
    assert not any(task.caching_options.enable_cache for task in spec.root.dag.tasks.values())
    defaults = {
        k: p.default_value.string_value for k, p in spec.root.input_definitions.parameters.items()
    }
    assert defaults == {
        "root": "gs://my-bucket/traffic",
        "data_path": "gs://my-bucket/data/days.csv",
    }
    assert "my-bucket" not in str(document["root"]["dag"])


def test_resources_and_dataflow_reach_the_containers(cli, tmp_path):
    gpu = "kubeflow.resources.Trainer.accelerator=NVIDIA_TESLA_T4"
    cli(
        "kubeflow", "compile", BASE, VERTEX, DATAFLOW, "--set", gpu, "--out", tmp_path / "p.json"
    ).ok()
    executors = yaml.safe_load((tmp_path / "p.json").read_text())["deploymentSpec"]["executors"]
    ingest, trainer = (
        executors[f"{step}_executor"]["container"] for step in ("ExampleGen", "Trainer")
    )
    assert (ingest["resources"]["cpuLimit"], ingest["resources"]["memoryLimit"]) == (2, 8)
    assert trainer["resources"]["cpuLimit"] == 4
    assert trainer["resources"]["accelerator"]["type"] == "NVIDIA_TESLA_T4"
    assert {"--runner=DataflowRunner", f"--sdk_container_image={ingest['image']}"} <= set(
        ingest["args"]
    )


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("root=here", "root is the local path .* set it to gs://"),
        ("data.path=days.csv", "data.path is the local path"),
        ("root=s3://b/root", "root is in s3://, which is not supported"),
        ("name=My_Traffic", "lower-case letters, digits and dashes"),
        ("kubeflow.image=gcr.io/tfx-oss-public/tfx:1.16.0", "stock image.* kubeflow/Dockerfile"),
        ("model.architecture=nowhere:build", "cannot import nowhere:build.* in the image"),
        ("beam.args=--runner=DataflowRunner", "Dataflow needs --project"),
        ("beam.args=--runner=dataflow", "Dataflow needs --project"),
    ],
)
def test_what_would_fail_in_the_cloud_is_refused(cli, tmp_path, setting, message):
    result = cli("kubeflow", "compile", BASE, KFP, "--set", setting, "--out", tmp_path / "p.yaml")
    assert result.status == 2 and re.search(message, result.err)
    assert not (tmp_path / "p.yaml").exists()


def test_the_image_takes_its_worker_from_the_pinned_beam():
    tag = re.search(r"_sdk:(\S+)", (REPOSITORY / "kubeflow" / "Dockerfile").read_text())[1]
    assert f"apache-beam=={tag}\n" in (REPOSITORY / "constraints" / "tfx-1.21.txt").read_text()


def test_each_target_gets_its_own_name_for_a_gpu(cli, tmp_path):
    def compiled(overlay, name):
        gpu = f"kubeflow.resources.Trainer.accelerator={name}"
        return cli("kubeflow", "compile", BASE, overlay, "--set", gpu, "--out", tmp_path / "p.yaml")

    assert "KFP ignores the spec's pipeline root" in compiled(KFP, "NVIDIA_TESLA_T4").ok().err
    assert "resourceType: nvidia.com/gpu" in (tmp_path / "p.yaml").read_text()
    assert "such as NVIDIA_TESLA_T4" in compiled(VERTEX, "nvidia.com/gpu").err
