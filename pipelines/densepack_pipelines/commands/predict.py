"""`densepack predict`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import Terminal, terminal
from densepack_pipelines.runners import workplace

if TYPE_CHECKING:
    from densepack.serving.sources import Query

_LOG = Option("--log", help="Also add the forecasts to the root's log, for `densepack monitor`.")
_FROM = Option("--from", metavar="TIME", help="Backtest a forecast from this time on.")


def predict(
    model: options.ModelPath,
    data: options.DataPath,
    out: options.Out = None,
    at: options.At = None,
    log: Annotated[bool, _LOG] = False,
    backtest_from: Annotated[str | None, _FROM] = None,
    first_time: options.Start = None,
    future: options.Future = None,
    beam_args: options.BeamArgs = None,
    header: options.Header = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    where: options.Where = None,
    verbose: options.Verbose = False,
) -> None:
    """Write a prediction for each row, or a forecast for each series."""
    with terminal(verbose) as user:
        form = options.file_format(
            header=header, delimiter=delimiter, decimal=decimal, encoding=encoding, where=where
        )
        user.log_to()
        from densepack.serving.sources import Query

        if beam_args:  # A worker has another working folder.
            model, data = workplace.anywhere(model), workplace.anywhere(data)
            future = future and workplace.anywhere(future)
        query = Query(data, form, backtest_from, first_time, future, at)
        write_predictions(user, model, query, out, log, beam_args or [])


def write_predictions(
    user: Terminal,
    path: str,
    query: "Query",
    out: str | None,
    log: bool = False,
    beam_args: Sequence[str] = (),
) -> None:
    """Streams the data through the model, and then prints the warnings."""
    from densepack.serving import destination, output
    from densepack.serving.prediction import Prediction
    from densepack.serving.pushed import PushedModel

    model = PushedModel(path)
    if out:
        destination.check(out, model, query)
    with workplace.beside(out, beam_args) as (scratch, sum_over):
        prediction = Prediction(model, query, scratch, sum_over)
        lines = prediction.logged() if log else prediction.columns()
        output.write(lines, out or user.stdout.buffer)
    user.note(prediction.notes)
    user.warn(prediction.warnings)
    if out:
        user.say(f"Wrote {prediction.lines:,} predictions to {out}")
