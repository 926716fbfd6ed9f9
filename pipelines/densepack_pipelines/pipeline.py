"""The two pipeline definitions, for every runner: one trains, and one predicts and monitors."""

import os
from collections.abc import Mapping
from typing import Any, Literal

from tfx.dsl.components.base.base_component import BaseComponent
from tfx.orchestration import metadata
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.pipeline import Pipeline

from densepack import components
from densepack.artifacts import versions
from densepack.framings.served import Served
from densepack.reading import resolve
from densepack.reading.formats import bigquery
from densepack.steps.verdict import DataReport, Verdict
from densepack_pipelines.config import Config, load_config
from densepack_pipelines.retraining import Retrain


def build_pipeline(
    config: Config | Mapping[str, Any] | str | os.PathLike[str],
    *,
    until: Literal["transform"] | None = None,
    remote: bool = False,
    push: bool = True,
    force: bool = False,
) -> Pipeline:
    """Returns the TFX pipeline. Build it anew for each run: it holds the data's fingerprint.

    Args:
        config: A loaded config, or what `load_config` takes.
        until: With `transform`, the pipeline fits the packing and reports, but trains nothing.
        remote: For Kubeflow. The root and the data's paths become run-time parameters, and
            nothing is cached, so that a scheduled run sees new data at an old path.
        push: If it is false, the model is judged but not pushed.
        force: If it is true, the model is pushed whatever its gate says.
    """
    config = config if isinstance(config, Config) else load_config(config)
    cache, root = not remote, RuntimeParameter("root", ptype=str) if remote else config.root
    paths = {key: RuntimeParameter(f"data_{key}", ptype=str) for key in config.data.paths if remote}
    steps: list[BaseComponent] = []
    # Every output so far, by the name under which the Report takes it.
    made: dict[str, Any] = {}

    def add(step: BaseComponent, **outputs: str) -> BaseComponent:
        steps.append(step)
        made.update({name: step.outputs[key] for name, key in outputs.items()})
        return step

    add(components.Baseline(root, cache_is_on=cache), baseline="model")
    served = made["baseline"]
    is_unlike = remote or _is_unlike_the_served(config)
    ingest = components.ExampleGen(
        config, as_blocks=True, paths=paths, baseline=served if is_unlike else None, root=root
    )
    ingest.add_upstream_node(steps[0])  # So the steps' order is the same on every runner.
    examples = add(ingest, examples="examples").outputs["examples"]
    add(components.StatisticsGen(config, examples), statistics="statistics")
    add(components.SchemaGen(config, examples), schema="schema")
    checks = components.DataChecks(config, examples, made["statistics"], served)
    add(checks, anomalies="anomalies")
    # A window's fill must not see past its origin, so only windows can be transformed, and not
    # blocks. Stored, they would hold each reading hundreds of times.
    materialize = not config.data.horizon
    transform = components.Transform(config, examples, made["schema"], materialize=materialize)
    add(transform, transform_graph="transform_graph")

    if not until:
        gates: list[BaseComponent] = [checks]
        # Where nothing is pushed, or the push is forced, a model is trained even with no rival.
        before = config if push and not force else config.changed(gate=None)
        if config.checks.on_drift == "stop" or (is_unlike and before.gate is not None):
            report = add(DataReport(before, root=root, **made))
            gates.append(add(Verdict(report.outputs["summary"]).with_id("DataGate")))
        trained_on = transform.outputs["transformed_examples"] if materialize else examples
        rows = trained_on, made["transform_graph"]
        if config.model.tune:
            tuner = components.Tuner(config, *rows, cache_is_on=cache)
            add(tuner, hyperparameters="best_hyperparameters").add_upstream_nodes(gates)
        start = {
            "base_model": served if config.model.warm_start == "served" else None,
            "hyperparameters": made.get("hyperparameters"),
        }
        trainer = components.Trainer(config, *rows, **start, cache_is_on=cache)
        add(trainer, model="model", model_run="model_run").add_upstream_nodes(gates)
        evaluator = components.Evaluator(config, examples, made["model"], served)
        add(evaluator, evaluation="evaluation")
        model, blessing = made["model"], evaluator.outputs["blessing"]
        if config.model.refit and push:
            refit = components.Refit(config, *rows, model, blessing, **start, force=force)
            model = add(refit).outputs["model"]
        pusher = components.Pusher(
            config,
            model,
            examples,
            model_blessing=blessing,
            evaluation=made["evaluation"],
            statistics=made["statistics"],
            baseline=served,
            root=root,
            push=push,
            force=force,
        )
        add(pusher, pushed_model="pushed_model")

    report = add(components.Report(config, root=root, **made))
    if not until:
        add(Verdict(report.outputs["summary"]))
    return _pipeline(config, config.name, steps, remote, cache)


def build_predict_pipeline(
    config: Config | Mapping[str, Any] | str | os.PathLike[str],
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    retrain: bool = False,
    *,
    remote: bool = False,
) -> Pipeline:
    """Returns the pipeline that predicts and then monitors. It fails if the model has degraded.

    Args:
        config: A loaded config, or what `load_config` takes. Its root has the served model.
        data: The file, folder or glob to predict for.
        out: The CSV or `.parquet` file to write.
        retrain: If it is true, a model that has degraded is trained again, in one more step.
        remote: For Kubeflow. The root, `data` and `out` become run-time parameters.
    """
    config = config if isinstance(config, Config) else load_config(config)
    places = {"root": config.root, "data": data, "out": out}
    root, data, out = (RuntimeParameter(k, ptype=str) if remote else v for k, v in places.items())
    where = config.data.where if str(places["data"]).startswith(bigquery.SCHEME) else None
    predict = components.Predict(root, data, out, where=where)
    monitor = components.Monitor(
        root, data, where=where, predictions=predict.outputs["predictions"]
    )
    summary = monitor.outputs["summary"]
    steps = [predict, monitor, Retrain(config, root, summary) if retrain else Verdict(summary)]
    return _pipeline(config, config.predict_name, steps, remote, cache=False)


def _pipeline(
    config: Config, name: str, steps: list[BaseComponent], remote: bool, cache: bool
) -> Pipeline:
    store = None if remote else metadata.sqlite_metadata_connection_config(config.database)
    return Pipeline(
        pipeline_name=name,
        pipeline_root=config.pipeline_root,
        components=steps,
        enable_cache=cache,
        metadata_connection_config=store,
        beam_pipeline_args=config.beam.arguments,
    )


def _is_unlike_the_served(config: Config) -> bool:
    """Whether the served model may need more than the config's own rows, or have another job."""
    whole = (version for version in versions.listed(config.root)[::-1] if version.is_intact())
    if not (version := next(whole, None)):
        return False
    served = Served.read(version.folder)
    data = resolve.with_columns(config.data, next(iter(config.data.paths.values())))
    return bool(served.other_job(config)) or served.needs_own_rows(data)
