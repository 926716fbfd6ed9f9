"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from densepack.core.errors import InputError
from densepack.settings.format import Format
from densepack.settings.section import explained
from densepack_pipelines.config import Predicting

Configs = Annotated[
    list[Path], Argument(metavar="CONFIG [OVERLAY...]", help="YAML files; later ones win.")
]
Sets = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Such as model.epochs=5.")
]
Verbose = Annotated[bool, Option("--verbose", help="Show tracebacks and the libraries' logs.")]
Force = Annotated[bool, Option("--force", help="Push the model even if its gate refuses it.")]
Root = Annotated[str, Argument(metavar="ROOT", help="A run's root.")]
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A run's root, or one version's folder.")]
DataPath = Annotated[str, Argument(metavar="DATA", help="A file, folder or glob; local or gs://.")]
Out = Annotated[
    str | None, Option(metavar="FILE", help="A CSV or .parquet file. By default, standard output.")
]
Start = Annotated[
    str | None,
    Option("--start", metavar="TIME", help="The first row's time, if there is no time column."),
]
At = Annotated[
    str | None,
    Option(metavar="TIME", help="Forecast every series from the history that ends at this time."),
]
Future = Annotated[
    str | None,
    Option(metavar="FILE", help="The known columns over the horizon, if DATA lacks them."),
]
BeamArgs = Annotated[
    list[str] | None,
    Option("--beam-arg", metavar="FLAG", help="Work on a Beam runner, with this flag."),
]
PredictData = Annotated[
    str | None,
    Option(metavar="DATA", help="Take the second pipeline, which predicts for DATA and monitors."),
]
PredictOut = Annotated[
    str | None, Option("--out", metavar="FILE", help="With --predict, the file that is written.")
]
Retraining = Annotated[
    bool, Option("--retrain", help="With --predict, train again if the model has degraded.")
]
Header = Annotated[str | None, Option(metavar="true|false", help="Whether the file has a header.")]
Delimiter = Annotated[str | None, Option(help="The separator: a character, tab or space.")]
Decimal = Annotated[str | None, Option(help="The decimal mark: . or ,")]
Where = Annotated[str | None, Option(help="For BigQuery, a condition in place of data.where.")]
Encoding = Annotated[str | None, Option(help="Such as latin-1 or utf-16.")]


def predicting(data: str | None, out: str | None, force: bool, retrain: bool) -> Predicting | None:
    """Returns `--predict` and its `--out`, if they were given."""
    if data and force:
        raise InputError("--force does not go with --predict")
    if retrain and not data:
        raise InputError("--retrain goes with --predict DATA")
    if bool(data) != bool(out):
        raise InputError("--predict DATA goes with --out, the file or URL for the predictions")
    return Predicting(data, out, retrain) if data and out else None


def file_format(**given: str | None) -> Format:
    """Returns those of the flags such as `--header` that were given."""
    with explained("--"):
        return Format.model_validate({k: value for k, value in given.items() if value is not None})
