"""The `densepack` command. Each subcommand imports what it needs, so that help comes at once."""

import gc
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from densepack.errors import InputError
from densepack.recipe import Format
from densepack_pipelines import roots
from densepack_pipelines.config import Config, load_config, validated
from densepack_pipelines.console import REFUSED, Terminal, terminal

app = typer.Typer(
    help="Pack a wide table into one tensor, train on it and push the model, with TFX.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
kubeflow = typer.Typer(help="Run the same pipeline on Vertex AI or KFP 2.", no_args_is_help=True)
app.add_typer(kubeflow, name="kubeflow")


class Until(str, Enum):
    transform = "transform"


class Target(str, Enum):
    vertex = "vertex"
    kfp = "kfp"


Configs = Annotated[
    list[Path], Argument(metavar="CONFIG [OVERLAY...]", help="YAML files; later ones win.")
]
Sets = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Such as model.epochs=5.")
]
Verbose = Annotated[bool, Option("--verbose", help="Show tracebacks and the libraries' logs.")]
Data = Annotated[str, Argument(metavar="DATA", help="A file, folder or glob; local or gs://.")]
Header = Annotated[str | None, Option(metavar="true|false", help="Whether the file has a header.")]
Delimiter = Annotated[str | None, Option(help="The separator: a character, tab or space.")]
Decimal = Annotated[str | None, Option(help="The decimal mark: . or ,")]
Encoding = Annotated[str | None, Option(help="Such as latin-1 or utf-16.")]
TargetOption = Annotated[Target | None, Option(help="Or kubeflow.target in the config.")]
Image = Annotated[str | None, Option(help="Built from kubeflow/Dockerfile; or kubeflow.image.")]


@app.command()
def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]")] = Path("demo"), verbose: Verbose = False
) -> None:
    """Write synthetic traffic days and a config, run them, and predict."""
    with terminal(verbose) as user:
        from densepack_pipelines import demo_data

        config_file, new_days = demo_data.write(folder)
        user.say(f"Wrote synthetic traffic days and their config, {config_file}")
        config = load_config(config_file)
        _run(user, config, None)
        _predict(user, config.root, str(new_days), str(folder / "predictions.csv"), Format())


@app.command()
def init(
    data: Data,
    label: Annotated[str | None, Option(help="The label's name, or its position from 0.")] = None,
    out: Annotated[Path, Option("--out", "-o", metavar="CONFIG")] = Path("densepack.yaml"),
    header: Header = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    verbose: Verbose = False,
) -> None:
    """Look at a file and write a commented config that runs."""
    with terminal(verbose) as user:
        if out.exists():
            raise InputError(f"{out} exists already; remove it, or choose another name with -o")
        user.log_to()
        from densepack_pipelines import proposal

        form = _format(header=header, delimiter=delimiter, decimal=decimal, encoding=encoding)
        text, guesses = proposal.propose(data, label, form, out.absolute().parent)
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(text, encoding="utf-8")
        user.say("\n".join([*guesses, f"Wrote {out}. Next: densepack run {out}"]))


@app.command()
def check(configs: Configs, sets: Sets = None, verbose: Verbose = False) -> None:
    """Validate a config and read all its data, without loading TensorFlow."""
    with terminal(verbose) as user:
        config = load_config(*configs, overrides=sets or ())
        user.log_to()
        from densepack_pipelines import inspection

        tally = inspection.read_everything(config)
        user.say("\n".join(inspection.describe_data(tally, config)))
        user.warn(tally.warnings(config))
        tally.verify(config)


@app.command()
def run(
    configs: Configs,
    sets: Sets = None,
    until: Annotated[Until | None, Option(help="Stop after this step.")] = None,
    verbose: Verbose = False,
) -> None:
    """Run the pipeline on this machine."""
    with terminal(verbose) as user:
        config = load_config(*configs, overrides=sets or ())
        sys.path += [str(path.absolute().parent) for path in configs]  # for the user's own code
        sys.dont_write_bytecode = True  # a stale .pyc of that code could outlive a quick edit
        _run(user, config, until)


@app.command()
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A run's root, or one version's folder.")],
    data: Data,
    out: Annotated[str | None, Option(metavar="FILE", help="By default, standard output.")] = None,
    header: Header = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    verbose: Verbose = False,
) -> None:
    """Write a CSV of predictions, in the input's order."""
    with terminal(verbose) as user:
        form = _format(header=header, delimiter=delimiter, decimal=decimal, encoding=encoding)
        user.log_to()
        _predict(user, model, data, out, form)


@app.command()
def clean(configs: Configs, sets: Sets = None, verbose: Verbose = False) -> None:
    """Delete the intermediate artifacts of earlier runs. Served versions stay."""
    with terminal(verbose) as user:
        config = load_config(*configs, overrides=sets or ())
        user.log_to()
        from densepack_pipelines import cleaning

        with roots.locked(config):
            user.say(f"Freed {cleaning.clean(config) / 1e6:,.1f} MB in {config.root}")


@kubeflow.command("compile")
def compile_spec(
    configs: Configs,
    out: Annotated[Path, Option(metavar="FILE", help="A .yaml file; for Vertex, .json too.")],
    target: TargetOption = None,
    image: Image = None,
    sets: Sets = None,
    verbose: Verbose = False,
) -> None:
    """Write the pipeline spec."""
    with terminal(verbose) as user:
        user.log_to()
        config = _remote_config(configs, sets, target=target and target.value, image=image)
        from densepack_pipelines.kubeflow import compiler

        compiler.write_spec(config, out)
        user.say(f"Wrote {out}")


@kubeflow.command()
def submit(
    configs: Configs,
    target: TargetOption = None,
    image: Image = None,
    service_account: Annotated[str | None, Option(help="Or kubeflow.service_account.")] = None,
    cron: Annotated[str | None, Option(help="Schedule runs, such as '0 3 * * *' (UTC).")] = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the run; exit with its result.")] = False,
    sets: Sets = None,
    verbose: Verbose = False,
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
        from densepack_pipelines.kubeflow import submission

        started = submission.submit(config, cron)
        user.say(f"{'Schedule' if cron else 'Run'}: {started.url}")
        if wait:
            started.wait()
            user.say("The run succeeded.")


def _format(**given: str | None) -> Format:
    return validated(
        Format, {key: value for key, value in given.items() if value is not None}, "--"
    )


def _remote_config(
    configs: list[Path], sets: list[str] | None, submitting: bool = False, **given: str | None
) -> Config:
    from densepack_pipelines.kubeflow import preflight

    flags = {"kubeflow": {key: value for key, value in given.items() if value}}
    config = load_config(*configs, flags, overrides=sets or ())
    preflight.check(config, submitting)
    return config


def _run(user: Terminal, config: Config, until: Until | None) -> None:
    gc.set_threshold(200_000)  # importing and tracing make millions of objects that all stay alive
    with roots.locked(config), user.showing_progress():
        user.log_to(config.local_folder / "densepack.log")
        from densepack_pipelines import local

        outcome = local.run(config, "transform" if until else None)
    refused = outcome.verdict in ("refused", "stopped")
    user.warn(outcome.warnings)
    user.warn(outcome.drift, "Drift")
    user.say(f"\n{outcome.headline}", "bold red" if refused else "bold green")
    if outcome.metrics:
        user.table(outcome.metric_table)
    user.say(f"Model:  {outcome.served or 'none is served'}")
    user.say(f"Report: {config.root}/report.html")
    if refused:
        raise typer.Exit(REFUSED)


def _predict(user: Terminal, model: str, data: str, out: str | None, form: Format) -> None:
    from densepack_pipelines import prediction

    rows, warnings = prediction.predict(model, data, out or user.stdout.buffer, form)
    user.stdout.flush()
    user.warn(warnings)
    if out:
        user.say(f"Wrote {rows:,} predictions to {out}")
