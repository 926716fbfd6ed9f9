"""`densepack kubeflow`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from densepack.core.errors import InputError
from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal
from densepack_pipelines.config import Config, load_config

app = typer.Typer(help="Run the same pipeline on Vertex AI or KFP 2.", no_args_is_help=True)


class Target(str, Enum):
    vertex = "vertex"
    kfp = "kfp"


TargetOption = Annotated[
    Target | None, Option(case_sensitive=False, help="Or kubeflow.target in the config.")
]
Image = Annotated[str | None, Option(help="Built from kubeflow/Dockerfile; or kubeflow.image.")]


@app.command("compile")
def compile_spec(
    configs: options.Configs,
    out: Annotated[Path, Option(metavar="FILE", help="A .yaml file; for Vertex, .json too.")],
    target: TargetOption = None,
    image: Image = None,
    sets: options.Sets = None,
    verbose: options.Verbose = False,
) -> None:
    """Write the pipeline spec."""
    with terminal(verbose) as user:
        user.log_to()
        config = _remote_config(configs, sets, target=target and target.value, image=image)
        from densepack_pipelines.runners.kubeflow import compiler

        compiler.write_spec(config, out)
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
    service_account: Annotated[str | None, Option(help="Or kubeflow.service_account.")] = None,
    cron: Annotated[str | None, Option(help="Schedule runs, such as '0 3 * * *' (UTC).")] = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the run; exit with its result.")] = False,
    sets: options.Sets = None,
    verbose: options.Verbose = False,
) -> None:
    """Compile the pipeline, and start a run or a schedule."""
    with terminal(verbose) as user:
        if cron and (wait or len(cron.split()) != 5):
            raise InputError("--cron takes five fields, such as '0 3 * * *', and no --wait")
        given = {
            "target": target and target.value,
            "image": image,
            "service_account": service_account,
        }
        user.log_to()
        config = _remote_config(configs, sets, submitting=True, **given)
        from densepack_pipelines.runners.kubeflow import submission

        started = submission.submit(config, cron)
        user.say(f"{'Schedule' if cron else 'Run'}: {started.url}")
        if wait:
            started.wait()
            user.say("The run succeeded.")


def _remote_config(
    configs: list[Path], sets: list[str] | None, submitting: bool = False, **given: str | None
) -> Config:
    from densepack_pipelines.runners.kubeflow import preflight

    flags = {"kubeflow": {key: value for key, value in given.items() if value}}
    config = load_config(*configs, flags, overrides=sets or ())
    preflight.check(config, submitting)
    return config
