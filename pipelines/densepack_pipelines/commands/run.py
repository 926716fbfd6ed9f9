"""`densepack run`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from densepack.core import imports
from densepack.core.errors import InputError
from densepack_pipelines.commands import monitor, options
from densepack_pipelines.commands.console import REFUSED, Terminal, terminal
from densepack_pipelines.config import Config, Predicting, load_config

if TYPE_CHECKING:
    from densepack.artifacts.summary import Summary


class Until(StrEnum):
    transform = "transform"


def run(
    configs: options.Configs,
    sets: options.Sets = None,
    until: Annotated[
        Until | None, Option(case_sensitive=False, help="Stop after this step.")
    ] = None,
    no_push: Annotated[bool, Option("--no-push", help="Do everything but the push.")] = False,
    force: options.Force = False,
    predict: options.PredictData = None,
    out: options.PredictOut = None,
    retrain: options.Retraining = False,
    verbose: options.Verbose = False,
) -> None:
    """Run the pipeline on this machine."""
    with terminal(verbose) as user:
        config = load_config(*configs, overrides=sets or ())
        predicting = options.predicting(predict, out, force, retrain)
        if predicting and (until or no_push):
            raise InputError("--until and --no-push do not go with --predict")
        with imports.from_folders(path.absolute().parent for path in configs):
            if predicting:
                _predict_and_tell(user, config, predicting)
            else:
                run_and_tell(user, config, until, push=not no_push, force=force)


def _predict_and_tell(user: Terminal, config: Config, predicting: Predicting) -> None:
    from densepack_pipelines.runners import roots

    with roots.locked(config), user.showing_progress():
        user.log_to(config.log)
        from densepack_pipelines.runners import local

        found = local.predict(config, predicting)
    user.say(f"Wrote the predictions to {predicting.out}")
    monitor.tell(user, found, config.root)
    is_mended = predicting.retrain and found.asks_for_training and run_and_tell(user, config).pushed
    if found.degraded and not is_mended:
        raise typer.Exit(REFUSED)


def run_and_tell(
    user: Terminal,
    config: Config,
    until: Until | None = None,
    push: bool = True,
    force: bool = False,
) -> "Summary":
    """Runs the pipeline and prints its outcome. A refusal ends the command."""
    from densepack_pipelines.runners import roots

    with roots.locked(config), user.showing_progress():
        user.log_to(config.log)
        from densepack_pipelines.runners import local

        outcome = local.run(config, "transform" if until else None, push, force)
    user.note(outcome.notes)
    user.warn(outcome.warnings)
    user.warn(outcome.drift, "Drift")
    user.say(
        f"\n{outcome.headline}",
        "bold red" if outcome.failed else "bold green" if outcome.checked else "bold",
    )
    if outcome.metrics:
        user.table(outcome.metric_table)
    if outcome.certainty:
        user.say(outcome.certainty)
    if outcome.verdict in ("pushed", "unchanged"):
        user.say(f"Model:  {outcome.served}")
    elif outcome.served:
        user.say(f"Nothing was pushed. The earlier version {outcome.version} is still served.")
    else:
        user.say("Nothing was pushed, and no model is served.")
    user.say(f"Report: {config.root}/report.html")
    if outcome.failed:
        raise typer.Exit(REFUSED)
    return outcome
