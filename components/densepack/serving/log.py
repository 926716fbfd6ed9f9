"""The forecast log: `<root>/forecasts/` has a Parquet file for each date of an origin."""

import functools
import io
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from densepack.artifacts.versions import Version
from densepack.core import files, spelling
from densepack.core.errors import InputError
from densepack.core.names import natural
from densepack.framings.base import indexed
from densepack.reading.cells import map_distinct
from densepack.serving.pushed import PushedModel
from densepack.tasks.base import Columns

FOLDER, VERSION = "forecasts", "version"
_HELD_LINES = 1 << 20


def logging(model: PushedModel, parts: Iterable[Columns]) -> Iterator[Columns]:
    """Passes a forecast's lines on, and adds them to the log. Lines logged again count once."""
    if not model.layout.history:
        raise InputError(
            "--log is for a forecast; `densepack monitor` scores this model on labelled rows"
        )
    return _logging(model.version, files.join(model.version.root, FOLDER), parts)


def _logging(version: Version, folder: str, parts: Iterable[Columns]) -> Iterator[Columns]:
    held = list[pd.DataFrame]()
    for columns in parts:
        names, cut = list(columns), list(columns).index("origin")
        keys = {name: columns[name] for name in names[:cut]}
        rest = {name: columns[name] for name in names[cut:] if not name.startswith("actual")}
        rest[VERSION] = np.full(len(rest["time"]), version.number)
        held.append(pd.DataFrame(indexed(keys, rest)))
        if sum(map(len, held)) >= _HELD_LINES:
            _add(held, folder)
        yield columns
    _add(held, folder)


def _add(held: list[pd.DataFrame], folder: str) -> None:
    if held:
        lines = pd.concat(held, ignore_index=True)
        for date, own in lines.groupby(lines["origin"].str[:10]):
            files.update(files.join(folder, f"{date}.parquet"), functools.partial(_merged, own))
    held.clear()


def _merged(new: pd.DataFrame, stored: bytes | None) -> bytes:
    lines = pd.concat([*([pd.read_parquet(io.BytesIO(stored))] if stored else []), new])
    identity = lines[[VERSION, "origin", "time"]].copy()
    for key in new.columns[: new.columns.get_loc("origin")]:
        cells = pa.array(lines[key].fillna(""), pa.string())
        identity[key] = map_distinct(cells, spelling.category_name)
    return lines[~identity.duplicated(keep="last").to_numpy()].to_parquet(index=False)


def newest_origin(version: Version) -> str | None:
    """Returns that of all the forecasts in a root's log, whichever version made them."""
    paths = _paths(version) if version.is_under_a_root else []
    return max(_read(paths[0])["origin"].unique(), key=natural) if paths else None


def _paths(version: Version) -> list[str]:
    paths = files.under(files.join(version.root, FOLDER), "*.parquet")
    return sorted(paths, key=natural, reverse=True)


def _read(path: str) -> pd.DataFrame:
    with suppress(ValueError, OSError):
        lines = pd.read_parquet(io.BytesIO(files.read(path)))
        if len(lines) and {VERSION, "origin"} <= {*lines}:
            return lines
    raise InputError(f"{posixpath.basename(path)} in the forecast log is damaged; remove {path}")


def newest_first(version: Version) -> Iterator[pd.DataFrame]:
    """Yields a version's lines, a date at a time."""
    for lines in map(_read, _paths(version)):
        if len(own := lines[lines[VERSION] == version.number]):
            yield own
