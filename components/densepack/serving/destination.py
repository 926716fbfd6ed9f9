"""Where `--out` may write: over nothing but densepack's own lines, and where no command reads."""

import itertools
import os
import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.parquet as pq

from densepack._upstream.own_csv import csv
from densepack.core import files
from densepack.core.errors import InputError
from densepack.reading import source
from densepack.serving import log
from densepack.serving.output import FILLED, FILLED_COLUMNS
from densepack.serving.pushed import PushedModel
from densepack.serving.sources import Query
from densepack.settings.data import Data

_PREDICTION = re.compile(r"prediction(_.*)?", re.DOTALL)
_AFTER_IT = re.compile(r"(prediction|probability|actual|q[-\d.e]+)(_.*)?", re.DOTALL)
_OTHER_ENDINGS = (["start", "end", "confidence"], ["start", "end", "kind", "score"])
_HEADER_BYTES = 1 << 20


def check(out: str, model: PushedModel, query: Query) -> None:
    """Raises if writing a model's lines for some data to `out` would cost the user anything."""
    check_place(out, model, query)
    _check_content(out, _are_results)


def check_place(out: str, model: PushedModel, query: Query) -> None:
    """Raises if `out` lies among a model's data or its own files."""
    _check_place(out, _data_paths(model, query), _own_folders(model))


def check_filled(out: str, data: Data, root: str) -> None:
    """Does what `check` does, for the output of `fill`."""
    _check_place(out, [*data.paths.values(), *data.other_paths.values()], _folders_under(root))
    _check_content(out, _are_filled)


def _check_place(out: str, data_paths: list[str], folders: list[str]) -> None:
    for data in data_paths:
        if source.would_find(data, out):
            raise InputError(f"--out {out} would be read as the data at {data}; write it elsewhere")
    for folder in folders:
        if files.real(out).startswith(files.real(folder) + "/"):
            raise InputError(f"--out {out} is in densepack's folder {folder}; write it elsewhere")


def _check_content(out: str, is_own: Callable[[list[str]], bool]) -> None:
    status = files.status(out)
    is_stream = os.path.exists(out) and not os.path.isfile(out)
    if status and status.size and not is_stream and not is_own(_column_names(out)):
        raise InputError(
            f"--out {out} exists, and is no earlier output of densepack; "
            "choose another name, or remove the file"
        )


def _data_paths(model: PushedModel, query: Query) -> list[str]:
    """Returns what this command reads, and what the model's next training will."""
    paths = [path for path in (query.data, query.future) if isinstance(path, str)]
    paths += model.record.paths.values() if model.record else ()
    paths += model.data.other_paths.values() if model.data else ()
    return paths


def _own_folders(model: PushedModel) -> list[str]:
    version = model.version
    return _folders_under(version.root) if version.is_under_a_root else [version.folder]


def _folders_under(root: str) -> list[str]:
    return [files.join(root, name) for name in ("serving", log.FOLDER)]


def _column_names(path: str) -> list[str]:
    with files.reader(path) as file:
        try:
            return pq.read_schema(file).names
        except (pa.ArrowInvalid, OSError):
            file.seek(0)
            header = file.read(_HEADER_BYTES).decode(errors="replace").splitlines()[0]
    return next(csv.reader([header[: csv.field_size_limit()]]))


def _are_results(names: list[str]) -> bool:
    """Whether columns end as those of `predict` or `detect` do, with none that a user added."""
    results = list(itertools.dropwhile(lambda name: not _PREDICTION.fullmatch(name), names))
    if results and all(map(_AFTER_IT.fullmatch, results)):
        return True
    return any(names[-len(ending) :] == ending for ending in _OTHER_ENDINGS)


def _are_filled(names: list[str]) -> bool:
    values = [name.removesuffix(FILLED) for name in names if name.endswith(FILLED)]
    ending = ["time", *values, *(value + FILLED for value in values)]
    return names[-1:] == [FILLED_COLUMNS] or (bool(values) and names[-len(ending) :] == ending)
