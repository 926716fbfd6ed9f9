"""The one pipeline definition, for every runner."""

import json
import os
from collections.abc import Mapping
from typing import Any, Literal

import tensorflow_data_validation as tfdv
from tfx.dsl.components.base.base_component import BaseComponent
from tfx.orchestration import metadata
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.pipeline import Pipeline

from densepack import files
from densepack.judging import gate, tfma_hooks
from densepack.steps.baseline import Baseline
from densepack.steps.data_checks import DataChecks
from densepack.steps.evaluator import Evaluator
from densepack.steps.example_gen import ExampleGen
from densepack.steps.pusher import Pusher
from densepack.steps.report import DataGate, Report, Verdict
from densepack.steps.schema_gen import SchemaGen
from densepack.steps.stock import StatisticsGen, Trainer, Transform
from densepack_pipelines import roots
from densepack_pipelines.config import Config, load_config
from densepack_pipelines.fingerprints import Fingerprints

_COLUMNS = {"label", "columns", "channels", "missing"}


def build_pipeline(
    config: Config | Mapping[str, Any] | str | os.PathLike[str],
    *,
    until: Literal["transform"] | None = None,
    remote: bool = False,
    fingerprints: Fingerprints | None = None,
) -> Pipeline:
    """Returns the TFX pipeline. Build it anew for each run: it holds the data's fingerprint.

    Args:
        config: A loaded config, or what `load_config` takes.
        until: With `transform`, the pipeline fits the packing and reports, but trains nothing.
        remote: For Kubeflow. The root and the data's paths become run-time parameters, and
            nothing is cached, so that a scheduled run sees new data at an old path.
        fingerprints: For a caller that has them already, to spare reading the data again.
    """
    config = config if isinstance(config, Config) else load_config(config)
    prints = None if remote else fingerprints or Fingerprints.of(config)
    root = RuntimeParameter("root", ptype=str) if remote else config.root
    paths = {
        key: RuntimeParameter(f"data_{key}", ptype=str) if remote else path
        for key, path in config.data.paths.items()
    }

    def sections(**chosen: Any) -> dict[str, Any]:
        """Only the settings that a step reads, so that no other change spoils its cache."""
        return config.model_dump(mode="json", include=chosen, exclude_unset=True)

    columns = sections(data=_COLUMNS, model={"task"})
    reading = sections(data=config.data.model_fields_set - paths.keys(), model={"task"})
    packing = sections(data=_COLUMNS, model={"task"}, pack=True)
    training = sections(data=_COLUMNS, model=True, pack=True)
    reporting = sections(data=_COLUMNS, model={"task"}, pack=True, checks=True)

    run_id = None if remote else RuntimeParameter("pipeline-run-id", ptype=str)
    baseline = Baseline(root=root, run_id=run_id)
    example_gen = ExampleGen(
        settings=json.dumps(reading), fingerprint=prints and prints.data, **paths
    )
    examples, served = example_gen.outputs["examples"], baseline.outputs["model"]
    statistics_gen = StatisticsGen(examples, stats_options=statistics_options())
    statistics = statistics_gen.outputs["statistics"]
    schema_gen = SchemaGen(settings=json.dumps(columns), fingerprint=prints and prints.code)
    checks = DataChecks(
        baseline=served, examples=examples, statistics=statistics, settings=json.dumps(columns)
    )
    transform = Transform(
        examples,
        schema_gen.outputs["schema"],
        preprocessing_fn="densepack.preprocessing_fn",
        custom_config=packing,
        disable_analyzer_cache=True,
        disable_statistics=True,
    )
    steps: list[BaseComponent] = [
        baseline,
        example_gen,
        statistics_gen,
        schema_gen,
        checks,
        transform,
    ]
    told = {
        "name": config.name,
        "root": root,
        "settings": json.dumps(reporting),
        "baseline": served,
        "examples": examples,
        "statistics": statistics,
        "schema": schema_gen.outputs["schema"],
        "findings": checks.outputs["findings"],
        "transform_graph": transform.outputs["transform_graph"],
    }

    if not until:
        trainer = Trainer(
            examples=transform.outputs["transformed_examples"],
            transform_graph=transform.outputs["transform_graph"],
            base_model=served if config.model.warm_start == "served" else None,
            run_fn="densepack.run_fn",
            custom_config=training | {"fingerprint": prints and prints.model},
        )
        if config.checks.on_drift == "stop":
            steps.append(DataGate(**told))
            trainer.add_upstream_node(steps[-1])
        model = trainer.outputs["model"]
        evaluator = Evaluator(
            examples=examples,
            model=model,
            baseline_model=served,
            eval_config=gate.eval_config(config),
            module_path=tfma_hooks.__name__,
        )
        pusher = Pusher(
            model=model,
            model_blessing=evaluator.outputs["blessing"],
            examples=examples,
            statistics=statistics,
            root=root,
        )
        steps += [trainer, evaluator, pusher]
        told |= {
            "model": model,
            "model_run": trainer.outputs["model_run"],
            "evaluation": evaluator.outputs["evaluation"],
            "pushed_model": pusher.outputs["pushed_model"],
        }
    steps.append(Report(**told))
    if config.gate and not until:
        steps.append(Verdict(summary=steps[-1].outputs["summary"]))

    store = None if remote else metadata.sqlite_metadata_connection_config(roots.database(config))
    return Pipeline(
        pipeline_name=config.name,
        pipeline_root=files.join(config.root, roots.ARTIFACTS),
        components=steps,
        enable_cache=not remote,
        metadata_connection_config=store,
        beam_pipeline_args=_beam_arguments(config),
    )


def statistics_options() -> tfdv.StatsOptions:
    """The data checks read the quantiles. The other histograms cost time for each column."""
    return tfdv.StatsOptions(
        num_quantiles_histogram_buckets=20,
        epsilon=0.04,  # in rank, at worst; a finding needs a change of 0.2
        num_histogram_buckets=1,
        num_values_histogram_buckets=2,
        experimental_use_sketch_based_topk_uniques=True,
    )


def _beam_arguments(config: Config) -> list[str]:
    workers = config.beam.workers
    processes = [f"--direct_num_workers={workers}", "--direct_running_mode=multi_processing"]
    return [*(processes if workers > 1 else ()), *config.beam.args]
