"""The one way to reach a file, by a local path or by a URL such as `gs://`."""

import filecmp
import functools
import glob
import hashlib
import os
import posixpath
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO

from densepack.core.errors import InputError
from densepack.core.storage.base import AT_ONCE, CHUNK, Status, Storage
from densepack.core.storage.disk import Disk

LARGE = 1 << 26  # In bytes. Only a pretrained model's weights are usually as large.
_BYTES = "application/octet-stream"

join = posixpath.join


def is_url(path: str) -> bool:
    """Whether a path names a file system, as `gs://bucket/file` does."""
    return "://" in path


def real(path: str) -> str:
    """Returns the one spelling of a path, from which two can be told to be the same."""
    return path.rstrip("/") if is_url(path) else os.path.realpath(path)


def _storage(path: str) -> Storage:
    return _of_scheme(path.partition("://")[0] if is_url(path) else "")


@functools.cache
def _of_scheme(scheme: str) -> Storage:
    """The clients take seconds to import, so each is loaded only for its own URLs."""
    if not scheme:
        return Disk()
    if scheme == "gs":
        from densepack.core.storage.bucket import Bucket

        return Bucket()
    refusal = InputError(f"{scheme}:// is not supported; use a local path or gs://")
    if scheme in ("s3", "minio"):  # Beam knows the first, but TensorFlow cannot write to it.
        raise refusal
    from densepack.core.storage.beam import BeamStorage

    try:
        return BeamStorage(scheme)
    except ValueError:
        raise refusal from None


def status(path: str) -> Status | None:
    """Returns what is known of a file, or None if the path is absent or is a folder."""
    return _storage(path).status(path)


def exists(path: str) -> bool:
    """Whether there is a file at the path."""
    return status(path) is not None


def reader(path: str) -> BinaryIO:
    """Opens a file's bytes, exactly as they are stored."""
    return _storage(path).reader(path)


def with_starts_at_hand(paths: Sequence[str]) -> Iterator[str]:
    """Yields each of some paths in one storage. The current one's first bytes are cheap to read."""
    return _storage(paths[0]).with_starts_at_hand(paths) if paths else iter(())


def writer(path: str, mime_type: str = _BYTES) -> AbstractContextManager[BinaryIO]:
    """Creates a file, and the folders above it."""
    return _storage(path).writer(path, mime_type)


def replacing(path: str, mime_type: str = _BYTES) -> AbstractContextManager[BinaryIO]:
    """Replaces a file in one step, so that a reader finds either the old content or the new."""
    return _storage(path).replacing(path, mime_type)


def read(path: str) -> bytes:
    """Returns a file's bytes."""
    with reader(path) as file:
        return file.read()


def read_range(path: str, start: int, length: int) -> bytes:
    """Returns some of a file's bytes, by one request."""
    return _storage(path).read_range(path, start, length)


def chunks(path: str) -> Iterator[bytes]:
    """Yields a file's bytes, a few megabytes at a time."""
    with reader(path) as file:
        while chunk := file.read(CHUNK):
            yield chunk


def write(path: str, content: str | bytes, mime_type: str = _BYTES) -> None:
    """Replaces a file's content in one step."""
    with replacing(path, mime_type) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def update(path: str, change: Callable[[bytes | None], bytes]) -> None:
    """Replaces a file's content by a function of it, so that no one else's update is lost.

    The function gets None if there is no file yet. It may be called more than once.
    """
    _storage(path).update(path, change)


def copy(source: str, target: str) -> None:
    """Copies one file. Within a bucket, its bytes do not pass through this machine."""
    if _storage(source) is _storage(target):
        return _storage(source).copy(source, target)
    with reader(source) as old, writer(target) as new:
        shutil.copyfileobj(old, new, CHUNK)


def delete(path: str) -> None:
    """Deletes one file."""
    _storage(path).delete(path)


def match(pattern: str) -> dict[str, Status]:
    """Returns each file that matches a glob, in order of name."""
    return dict(sorted(_storage(pattern).match(pattern).items()))


def under(folder: str, pattern: str = "*") -> dict[str, Status]:
    """Like `match`, inside a folder whose own name is taken literally."""
    return match(join(glob.escape(folder), pattern))


def folders(folder: str) -> list[str]:
    """Returns the names of the folders directly inside one."""
    return _storage(folder).folders(folder.rstrip("/"))


def tree(folder: str) -> dict[str, Status]:
    """Returns every file below a folder, by its path from that folder."""
    start = len(folder.rstrip("/")) + 1
    return {path[start:]: found for path, found in under(folder.rstrip("/"), "**").items()}


def copy_tree(source: str, target: str, skip: Iterable[str] = ()) -> None:
    """Copies every file below a folder, except those that `skip` names.

    On one disk a large file is linked instead, so no such file may later be written in place.
    """
    names = tree(source).keys() - set(skip)
    names -= {
        name
        for name in _large_files(source)
        if name in names and _link(join(source, name), join(target, name))
    }
    with ThreadPoolExecutor(AT_ONCE if is_url(source) or is_url(target) else 1) as pool:
        list(pool.map(lambda name: copy(join(source, name), join(target, name)), names))


def share_large_files(folder: str, others: Iterable[str]) -> None:
    """Links each large file below a folder to an equal one, there or in some other folders."""
    known = [join(other, name) for other in others for name in _large_files(other)]
    for path in (join(folder, name) for name in _large_files(folder)):
        equal = (
            twin
            for twin in known
            if os.path.samefile(twin, path) or filecmp.cmp(twin, path, shallow=False)
        )
        if twin := next(equal, None):
            _link(twin, path)
        known.append(path)


def _large_files(folder: str) -> list[str]:
    found = {} if is_url(folder) else tree(folder)
    return [name for name, status in found.items() if status.size >= LARGE]


def _link(source: str, target: str) -> bool:
    """Returns whether it could. A link cannot lead to a bucket or to another disk."""
    if is_url(target):
        return False
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        os.link(source, draft := f"{target}.link")
    except OSError:
        return False
    if os.path.exists(target):
        os.remove(target)
    os.rename(draft, target)
    return True


@contextmanager
def written_locally(folder: str) -> Iterator[str]:
    """Yields a local folder for a library to fill. For a URL, its files are then uploaded."""
    if not is_url(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory() as local:
        yield local
        copy_tree(local, folder)


def delete_tree(folder: str) -> None:
    """Deletes a folder and all that is in it, if it exists."""
    _storage(folder).delete_tree(folder)


def digest(paths: Iterable[str]) -> str:
    """Returns a hash of the files' contents, in the order given."""
    total = hashlib.sha256()
    for path in paths:
        one = hashlib.sha256()
        for chunk in chunks(path):
            one.update(chunk)
        total.update(one.digest())
    return total.hexdigest()
