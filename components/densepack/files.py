"""Files by path or URL (`gs://`), through Beam's file systems, which load no TensorFlow."""

import glob
import hashlib
import os
import posixpath
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from apache_beam.io.filesystem import BeamIOError, CompressionTypes
from apache_beam.io.filesystems import FileSystems

from densepack.errors import InputError

_BYTES = "application/octet-stream"

join = posixpath.join
exists = FileSystems.exists


def delete(path: str) -> None:
    """Deletes one file. Beam takes a local path for a glob."""
    FileSystems.delete([path if "://" in path else glob.escape(path)])


def reader(path: str) -> BinaryIO:
    """Opens a file's bytes, exactly as stored."""
    return FileSystems.open(path, compression_type=CompressionTypes.UNCOMPRESSED)


def writer(path: str, mime_type: str = _BYTES) -> BinaryIO:
    """Creates a file, and the folders above it."""
    return FileSystems.create(path, mime_type, CompressionTypes.UNCOMPRESSED)


def read(path: str) -> bytes:
    """Returns a file's bytes."""
    with reader(path) as file:
        return file.read()


@contextmanager
def replacing(path: str, mime_type: str = _BYTES) -> Iterator[BinaryIO]:
    """Replaces a file in one step: a reader finds the old content or the new, never a part."""
    folder, name = posixpath.split(path)
    draft = join(folder, f".{name}.{uuid.uuid4().hex}")
    try:
        with writer(draft, mime_type) as file:
            yield file
        FileSystems.rename([draft], [path])
    finally:
        if exists(draft):
            delete(draft)


def write(path: str, content: str | bytes, mime_type: str = _BYTES) -> None:
    """Replaces a file's content in one step."""
    with replacing(path, mime_type) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def size(path: str) -> int | None:
    """Returns a file's size; None if there is no such file."""
    filesystem = FileSystems.get_filesystem(path)
    if not exists(path) or os.path.isdir(path):
        return None
    return filesystem.size(path)


def match(pattern: str) -> dict[str, int]:
    """Returns the size of each file that matches a glob, in order of name."""
    try:
        found = FileSystems.match([pattern])[0].metadata_list
    except BeamIOError as error:
        raise OSError(f"cannot list {pattern}: {error}") from error
    except ValueError:
        raise InputError(
            f"{pattern.partition('://')[0]}:// cannot be read; use a path or gs://"
        ) from None
    # A bucket may hold an empty object for a folder itself.
    return dict(sorted((f.path, f.size_in_bytes) for f in found if not f.path.endswith("/")))


def under(folder: str, pattern: str = "*") -> dict[str, int]:
    """Like `match`, inside a folder whose own name is taken literally."""
    return match(join(glob.escape(folder), pattern))


def digest(paths: Iterable[str]) -> str:
    """Returns a hash of the files' contents, in the order given."""
    total = hashlib.sha256()
    for path in paths:
        one = hashlib.sha256()
        with reader(path) as file:
            while chunk := file.read(1 << 22):
                one.update(chunk)
        total.update(one.digest())
    return total.hexdigest()
