"""`densepack plot`."""

import tempfile
from typing import Annotated

from typer import Option

from densepack.core import files
from densepack.core.errors import InputError
from densepack_pipelines.commands import options
from densepack_pipelines.commands.console import terminal

_FORMATS = ("png", "svg", "pdf")
_OUT = Option(metavar="FILE", help="A .png, .svg or .pdf file.")
_SERIES = Option(metavar="KEY", help="A series to draw, such as north/flow. It may be repeated.")


def plot(
    model: options.ModelPath,
    data: options.DataPath,
    out: Annotated[str, _OUT],
    series: Annotated[list[str] | None, _SERIES] = None,
    at: options.At = None,
    first_time: options.Start = None,
    future: options.Future = None,
    header: options.Header = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    where: options.Where = None,
    verbose: options.Verbose = False,
) -> None:
    """Draw the history, the forecast, its interval and any later readings."""
    with terminal(verbose) as user:
        form = options.file_format(
            header=header, delimiter=delimiter, decimal=decimal, encoding=encoding, where=where
        )
        if (kind := out.rpartition(".")[2].lower()) not in _FORMATS:
            raise InputError(f"--out must end in .png, .svg or .pdf, unlike {out}")
        user.log_to()
        from densepack.reporting import forecast_figure, plots
        from densepack.serving import destination
        from densepack.serving.pushed import PushedModel
        from densepack.serving.sources import Query

        pushed = PushedModel(model)
        query = Query(data, form, first_time=first_time, future=future, at=at)
        destination.check_place(out, pushed, query)
        with tempfile.TemporaryDirectory() as scratch:
            figure, warnings = forecast_figure.draw(pushed, query, series or [], scratch)
        with files.replacing(files.real(out)) as file:
            file.write(plots.encoded(figure, kind))
        user.warn(warnings)
        user.say(f"Wrote {out}")
