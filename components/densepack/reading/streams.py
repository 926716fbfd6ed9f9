"""A file's bytes or text, whether or not it is gzipped."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO, cast

import pyarrow as pa

from densepack import files
from densepack.errors import InputError
from densepack.reading.request import Request

Span = tuple[int, int]  # a start and an end, in bytes


def is_gzipped(path: str) -> bool:
    """Tells by the content, not the name."""
    with files.reader(path) as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def open_bytes(path: str, span: Span | None = None) -> Iterator[BinaryIO]:
    """Opens the whole content, decompressed, or a span of an uncompressed file."""
    with files.reader(path) as file:
        if span:
            yield pa.PythonFile(file, "r").get_stream(span[0], span[1] - span[0])
        elif is_gzipped(path):
            try:
                yield cast(BinaryIO, gzip.GzipFile(fileobj=file))
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise InputError(
                    f"{path}: the gzip file is truncated or damaged: {error}"
                ) from None
        else:
            yield file


@contextmanager
def open_text(path: str, request: Request, span: Span | None = None) -> Iterator[TextIO]:
    """Opens a file as text whose lines all end in a line feed."""
    encoding = request.format.encoding
    with open_bytes(path, span) as file:
        try:
            yield io.TextIOWrapper(file, "utf-8-sig" if is_utf8(encoding) else encoding)
        except UnicodeError:
            raise wrong_encoding(path, request) from None


def is_utf8(encoding: str) -> bool:
    """Whether the name is one of UTF-8's."""
    return "é".encode(encoding, "replace").endswith("é".encode())


def wrong_encoding(path: str, request: Request) -> InputError:
    """The error for a file that is not text in the configured encoding."""
    return InputError(
        f"{path} is not {request.format.encoding} text; "
        f"set {request.prefix}encoding (such as latin-1, cp1252 or utf-16), or save it as UTF-8"
    )
