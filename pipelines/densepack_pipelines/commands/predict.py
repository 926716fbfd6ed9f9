"""`densepack predict`."""

import functools
import os
import posixpath
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Annotated, BinaryIO

from typer import Option

from densepack.core import files
from densepack.core.errors import InputError
from densepack.core.parallel import SumOver
from densepack.settings.format import Format
from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import Terminal, terminal

_OUT = Option(metavar="FILE", help="A CSV, or a .parquet file. By default, standard output.")
_BEAM = Option("--beam-arg", metavar="FLAG", help="Predict on a Beam runner, with this flag.")
_FROM = Option("--from", metavar="TIME", help="Backtest a forecast from this time on.")
_START = Option("--start", metavar="TIME", help="The first row's time, if there is no time column.")
_FUTURE = Option(metavar="FILE", help="The known columns over the horizon, if DATA lacks them.")


def predict(
    model: options.Model,
    data: options.Data,
    out: Annotated[str | None, _OUT] = None,
    backtest_from: Annotated[str | None, _FROM] = None,
    first_time: Annotated[str | None, _START] = None,
    future: Annotated[str | None, _FUTURE] = None,
    beam_args: Annotated[list[str] | None, _BEAM] = None,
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
        write_predictions(
            user, model, data, out, form, backtest_from, first_time, beam_args or [], future
        )


def write_predictions(
    user: Terminal,
    model: str,
    data: str,
    out: str | None,
    form: Format,
    backtest_from: str | None = None,
    first_time: str | None = None,
    beam_args: Sequence[str] = (),
    future: str | None = None,
) -> None:
    """Streams the data through the model, and then prints the warnings."""
    from densepack.serving import output
    from densepack.serving.prediction import Prediction, PushedModel
    from densepack.serving.sources import Query

    # A worker has another working folder.
    def anywhere(path: str) -> str:
        return path if files.is_url(path) or not beam_args else os.path.abspath(path)

    query = Query(anywhere(data), form, backtest_from, first_time, future and anywhere(future))
    with _workplace(beam_args, out) as (scratch, sum_over):
        prediction = Prediction(PushedModel(anywhere(model)), query, scratch, sum_over)
        if out and os.path.realpath(out) in map(os.path.realpath, prediction.files):
            raise InputError(f"--out {out} is one of the data files; choose another name")
        as_parquet = out and out.lower().endswith((".parquet", ".pq"))
        with _opened(out) if out else nullcontext(user.stdout.buffer) as file:
            (output.write_parquet if as_parquet else output.write_csv)(prediction.columns(), file)
    user.stdout.flush()
    user.note(prediction.notes)
    user.warn(prediction.warnings)
    if out:
        user.say(f"Wrote {prediction.lines:,} predictions to {out}")


@contextmanager
def _workplace(beam_args: Sequence[str], out: str | None) -> Iterator[tuple[str, SumOver | None]]:
    """Yields a scratch folder and the way to run. For workers, the folder lies beside `out`."""
    if not beam_args:
        with tempfile.TemporaryDirectory() as scratch:
            yield scratch, None
        return
    if not out:
        raise InputError("--beam-arg needs --out, in a folder that the workers can write to")
    from densepack._upstream.local_runner import pipeline_for
    from densepack.steps import on_beam

    folder = posixpath.dirname(out if files.is_url(out) else os.path.abspath(out))
    scratch = files.join(folder, f"_densepack-{uuid.uuid4().hex}")
    try:
        yield scratch, functools.partial(on_beam.sum_over, lambda: pipeline_for(beam_args), scratch)
    finally:
        files.delete_tree(scratch)


def _opened(out: str) -> AbstractContextManager[BinaryIO]:
    """A file is replaced only once all is written. A pipe or a device is written to."""
    if os.path.exists(out) and not os.path.isfile(out):
        return files.writer(out)
    return files.replacing(out if files.is_url(out) else os.path.realpath(out))
