"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from densepack.settings.format import Format
from densepack.settings.section import explained

Configs = Annotated[
    list[Path], Argument(metavar="CONFIG [OVERLAY...]", help="YAML files; later ones win.")
]
Sets = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Such as model.epochs=5.")
]
Verbose = Annotated[bool, Option("--verbose", help="Show tracebacks and the libraries' logs.")]
Root = Annotated[str, Argument(metavar="ROOT", help="A run's root.")]
Model = Annotated[str, Argument(metavar="MODEL", help="A run's root, or one version's folder.")]
Data = Annotated[str, Argument(metavar="DATA", help="A file, folder or glob; local or gs://.")]
Header = Annotated[str | None, Option(metavar="true|false", help="Whether the file has a header.")]
Delimiter = Annotated[str | None, Option(help="The separator: a character, tab or space.")]
Decimal = Annotated[str | None, Option(help="The decimal mark: . or ,")]
Encoding = Annotated[str | None, Option(help="Such as latin-1 or utf-16.")]


def file_format(**given: str | None) -> Format:
    """Returns those of `--header`, `--delimiter`, `--decimal` and `--encoding` that were given."""
    with explained("--"):
        return Format.model_validate({k: value for k, value in given.items() if value is not None})
