"""From a path, folder or glob to the pieces of its data files."""

import posixpath
import re
from collections.abc import Callable
from typing import Literal

from densepack import compat, files
from densepack.errors import InputError
from densepack.reading import delimited, parquet, streams
from densepack.reading.request import Piece, Request
from densepack.reading.tfrecord import RecordPiece

_NOT_DATA = re.compile(r"[._]|~\$|(readme|licen[cs]e)\b", re.IGNORECASE)
_SURELY_DATA = re.compile(
    r"\.(csv|tsv|parquet|pq|tfrecords?)(\.gz)?$|-of-\d+[.\w]*$", re.IGNORECASE
)
_MAYBE_DATA = re.compile(r"([^.]*|.*\.(txt|dat|data|tab))(\.gz)?", re.IGNORECASE)


def find(path: str) -> dict[str, int]:
    """Returns the data files at a path and their sizes, `day2` before `day10`."""
    if found := files.under(path):
        found = _named(found, _SURELY_DATA.search) or _named(found, _MAYBE_DATA.fullmatch)
    elif (size := files.size(path)) is not None:
        found = {path: size}
    else:
        found = _named(files.match(path), bool)
    if not found:
        raise InputError(f"no data file at {path}; give a CSV, TSV, Parquet or TFRecord file")
    return dict(sorted(found.items(), key=lambda file: natural(file[0])))


def _name(path: str) -> str:
    return posixpath.basename(path)


def _named(found: dict[str, int], accepts: Callable[[str], object]) -> dict[str, int]:
    return {
        path: size
        for path, size in found.items()
        if accepts(_name(path)) and not _NOT_DATA.match(_name(path))
    }


def natural(name: str) -> str:
    """Returns a key that sorts the numbers in names by value."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def kind(path: str) -> Literal["parquet", "tfrecord", "text"]:
    """Tells a file's format by its content."""
    with streams.open_bytes(path) as file:
        start = file.read(12)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or a zip archive; save or unpack it as CSV")
    if start.startswith(b"PAR1"):
        return "parquet"
    return "tfrecord" if compat.is_tfrecord_header(start) else "text"


def pieces(path: str, request: Request) -> list[Piece]:
    """Returns the pieces of every data file at a path, in the order of their rows."""
    found: list[Piece] = []
    for file, size in find(path).items():
        match kind(file):
            case "parquet":
                found += parquet.pieces(file, request)
            case "tfrecord":
                found.append(RecordPiece(file, request))
            case "text":
                found += delimited.pieces(file, size, request)
    return found
