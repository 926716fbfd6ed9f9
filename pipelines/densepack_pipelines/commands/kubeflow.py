"""`densepack kubeflow`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from densepack.core import files
from densepack.core.errors import InputError
from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal
from densepack_pipelines.config import Config, Predicting, load_config

app = typer.Typer(help="Run the same pipeline on Vertex AI or KFP 2.", no_args_is_help=True)


class Target(StrEnum):
    vertex = "vertex"
    kfp = "kfp"


TargetOption = Annotated[
    Target | None, Option(case_sensitive=False, help="Or kubeflow.target in the config.")
]
Image = Annotated[str | None, Option(help="Built from kubeflow/Dockerfile; or kubeflow.image.")]


_OUTS = Option(
    "--out",
    metavar="FILE",
    help="The spec's .yaml file; for Vertex, .json too. With --predict, also the predictions' URL.",
)


@app.command("compile")
def compile_spec(
    configs: options.Configs,
    outs: Annotated[list[str], _OUTS],
    predict: options.PredictData = None,
    retrain: options.Retraining = False,
    target: TargetOption = None,
    image: Image = None,
    force: options.Force = False,
    sets: options.Sets = None,
    verbose: options.Verbose = False,
) -> None:
    """Write the pipeline spec."""
    with terminal(verbose) as user:
        user.log_to()
        urls = [out for out in outs if predict and files.is_url(out)]
        specs = [Path(out) for out in outs if out not in urls] or [Path("predict.yaml")]
        out, predicting = (
            specs[-1],
            options.predicting(predict, next(reversed(urls), None), force, retrain),
        )
        given = {"target": target and target.value, "image": image}
        config = _remote_config(configs, sets, False, predicting, **given)
        from densepack_pipelines.runners.kubeflow import compiler

        compiler.write_spec(config, out, predicting, force)
        user.say(f"Wrote {out}")
        if config.kubeflow.target == "kfp":
            user.note(
                [f"KFP ignores the spec's pipeline root, so give each run {config.pipeline_root}"]
            )


@app.command()
def submit(
    configs: options.Configs,
    target: TargetOption = None,
    image: Image = None,
    predict: options.PredictData = None,
    out: options.PredictOut = None,
    retrain: options.Retraining = False,
    service_account: Annotated[str | None, Option(help="Or kubeflow.service_account.")] = None,
    cron: Annotated[str | None, Option(help="Schedule runs, such as '0 3 * * *' (UTC).")] = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the run; exit with its result.")] = False,
    force: options.Force = False,
    sets: options.Sets = None,
    verbose: options.Verbose = False,
) -> None:
    """Compile the pipeline, and start a run or a schedule."""
    with terminal(verbose) as user:
        if cron and wait:
            raise InputError("--cron does not go with --wait")
        given = {
            "target": target and target.value,
            "image": image,
            "service_account": service_account,
        }
        user.log_to()
        predicting = options.predicting(predict, out, force, retrain)
        config = _remote_config(configs, sets, True, predicting, **given)
        from densepack_pipelines.runners.kubeflow import preflight, submission

        if cron:
            preflight.check_cron(cron, config)
        started = submission.submit(config, cron, predicting, force)
        user.say(f"{'Schedule' if cron else 'Run'}: {started.url}")
        if started.replaced:
            user.say(f"It replaces the schedule of the same name: {', '.join(started.replaced)}")
        if wait:
            started.wait(
                "The model has degraded; monitor.html under the root says how."
                if predicting
                else "A gate stopped the run; report.html under the root says why."
            )
            user.say("The run succeeded.")


def _remote_config(
    configs: list[Path],
    sets: list[str] | None,
    submitting: bool,
    predicting: Predicting | None,
    **given: str | None,
) -> Config:
    from densepack_pipelines.runners.kubeflow import preflight

    flags = {"kubeflow": {key: value for key, value in given.items() if value}}
    config = load_config(*configs, flags, overrides=sets or ())
    preflight.check(config, submitting, predicting)
    return config
