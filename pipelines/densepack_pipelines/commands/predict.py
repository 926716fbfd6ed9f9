"""`densepack predict`."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, BinaryIO

from typer import Option

from densepack.core import files
from densepack.core.errors import InputError
from densepack.settings.format import Format
from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import Terminal, terminal

_OUT = Option(metavar="FILE", help="A CSV, or a .parquet file. By default, standard output.")
_FROM = Option("--from", metavar="TIME", help="Backtest a forecast from this time on.")


def predict(
    model: options.Model,
    data: options.Data,
    out: Annotated[str | None, _OUT] = None,
    start: Annotated[str | None, _FROM] = None,
    header: options.Header = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    verbose: options.Verbose = False,
) -> None:
    """Write a prediction for each row, or a forecast for each series."""
    with terminal(verbose) as user:
        form = options.file_format(
            header=header, delimiter=delimiter, decimal=decimal, encoding=encoding
        )
        user.log_to()
        write_predictions(user, model, data, out, form, start)


def write_predictions(
    user: Terminal, model: str, data: str, out: str | None, form: Format, start: str | None = None
) -> None:
    """Streams the data through the model, and then prints the warnings."""
    from densepack.serving import output
    from densepack.serving.prediction import Prediction, PushedModel

    prediction = Prediction(PushedModel(model), data, form, start)
    if out and os.path.realpath(out) in map(os.path.realpath, prediction.files):
        raise InputError(f"--out {out} is one of the data files; choose another name")
    as_parquet = out and out.lower().endswith((".parquet", ".pq"))
    with _opened(out) if out else nullcontext(user.stdout.buffer) as file:
        (output.write_parquet if as_parquet else output.write_csv)(prediction, file)
    user.stdout.flush()
    user.note(prediction.notes)
    user.warn(prediction.warnings)
    if out:
        user.say(f"Wrote {prediction.lines:,} predictions to {out}")


def _opened(out: str) -> AbstractContextManager[BinaryIO]:
    """A file is replaced only once all is written. A pipe or a device is written to."""
    if os.path.exists(out) and not os.path.isfile(out):
        return files.writer(out)
    return files.replacing(out if files.is_url(out) else os.path.realpath(out))
