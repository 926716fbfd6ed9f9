"""The one way to reach a file, by a local path or by a URL such as `gs://`.

URLs go through Beam's file systems. Beam takes seconds to import, so it is loaded only for a URL.
"""

import glob
import hashlib
import os
import posixpath
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from densepack.core.errors import InputError

_BYTES = "application/octet-stream"
_CHUNK = 1 << 22

join = posixpath.join


def is_url(path: str) -> bool:
    """Whether a path names a file system, as `gs://bucket/file` does."""
    return "://" in path


def _beam(url: str) -> Any:
    from apache_beam.io.filesystems import FileSystems

    try:
        return FileSystems.get_filesystem(url)
    except ValueError:
        scheme = url.partition("://")[0]
        raise InputError(f"{scheme}:// cannot be read; use a path or gs://") from None


def exists(path: str) -> bool:
    """Whether there is a file at the path."""
    return _beam(path).exists(path) if is_url(path) else os.path.exists(path)


def size(path: str) -> int | None:
    """Returns a file's size, or None if the path is absent or is a folder."""
    if not exists(path) or os.path.isdir(path):
        return None
    return _beam(path).size(path) if is_url(path) else os.path.getsize(path)


def revision(path: str) -> tuple[float, ...]:
    """Returns numbers that change whenever the file is written, even if its time is put back."""
    if is_url(path):
        return (_beam(path).size(path), _beam(path).last_updated(path))
    status = os.stat(path)
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def reader(path: str) -> BinaryIO:
    """Opens a file's bytes, exactly as they are stored."""
    return _beam(path).open(path, _BYTES, "uncompressed") if is_url(path) else open(path, "rb")


def writer(path: str, mime_type: str = _BYTES) -> BinaryIO:
    """Creates a file, and the folders above it."""
    if is_url(path):
        return _beam(path).create(path, mime_type, "uncompressed")
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    return open(path, "wb")


def read(path: str) -> bytes:
    """Returns a file's bytes."""
    with reader(path) as file:
        return file.read()


def chunks(path: str) -> Iterator[bytes]:
    """Yields a file's bytes, a few megabytes at a time."""
    with reader(path) as file:
        while chunk := file.read(_CHUNK):
            yield chunk


@contextmanager
def replacing(path: str, mime_type: str = _BYTES) -> Iterator[BinaryIO]:
    """Replaces a file in one step, so that a reader finds either the old content or the new."""
    folder, name = posixpath.split(path)
    draft = join(folder, f".{name}.{uuid.uuid4().hex}")
    try:
        with writer(draft, mime_type) as file:
            yield file
        if is_url(path):
            _beam(path).rename([draft], [path])
        else:
            os.replace(draft, path)
    finally:
        if exists(draft):
            delete(draft)


def write(path: str, content: str | bytes, mime_type: str = _BYTES) -> None:
    """Replaces a file's content in one step."""
    with replacing(path, mime_type) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def copy(source: str, target: str) -> None:
    """Copies one file."""
    with reader(source) as old, writer(target) as new:
        shutil.copyfileobj(old, new, _CHUNK)


def delete(path: str) -> None:
    """Deletes one file."""
    if is_url(path):
        _beam(path).delete([path])
    else:
        os.remove(path)


def match(pattern: str) -> dict[str, int]:
    """Returns the size of each file that matches a glob, in order of name."""
    if is_url(pattern):
        found = _beam(pattern).match([pattern])[0].metadata_list
        # A bucket may hold an empty object that stands for a folder.
        return dict(sorted((f.path, f.size_in_bytes) for f in found if not f.path.endswith("/")))
    # In a URL, **.csv reaches into every subfolder. Python spells that **/*.csv.
    paths = glob.glob(re.sub(r"\*\*(?=[^/])", "**/*", pattern), recursive=True)
    return {path: os.path.getsize(path) for path in sorted(paths) if os.path.isfile(path)}


def under(folder: str, pattern: str = "*") -> dict[str, int]:
    """Like `match`, inside a folder whose own name is taken literally."""
    return match(join(glob.escape(folder), pattern))


def tree(folder: str) -> dict[str, int]:
    """Returns the size of every file below a folder, by its path from that folder."""
    start = len(folder.rstrip("/")) + 1
    return {path[start:]: size for path, size in under(folder.rstrip("/"), "**").items()}


def copy_tree(source: str, target: str, skip: Iterable[str] = ()) -> None:
    """Copies every file below a folder, except those that `skip` names."""
    for name in tree(source).keys() - set(skip):
        copy(join(source, name), join(target, name))


def delete_tree(folder: str) -> None:
    """Deletes a folder and all that is in it, if it exists."""
    if is_url(folder):
        for name in tree(folder):
            delete(join(folder, name))
    elif os.path.isdir(folder):
        shutil.rmtree(folder)


def digest(paths: Iterable[str]) -> str:
    """Returns a hash of the files' contents, in the order given."""
    total = hashlib.sha256()
    for path in paths:
        one = hashlib.sha256()
        for chunk in chunks(path):
            one.update(chunk)
        total.update(one.digest())
    return total.hexdigest()


def checksum(path: str) -> str:
    """Returns a hash of one file. A bucket knows it already, so the file is not downloaded."""
    return str(_beam(path).checksum(path)) if is_url(path) else digest([path])
