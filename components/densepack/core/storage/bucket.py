"""Cloud Storage, through Google's own client.

Beam's file system would fetch up to 16 MiB to look at a file's start, and ask for each file's size
and checksum apart, although a listing holds them.
"""

import fnmatch
import functools
import io
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import BinaryIO

from google.api_core import exceptions
from google.auth.exceptions import GoogleAuthError
from google.cloud import storage

from densepack.core.errors import InputError
from densepack.core.storage.base import AT_ONCE, Status, Storage

_FIRST_READ, _LARGEST_READ = 1 << 20, 1 << 24  # Each further read in a row is twice as long.
# Left to itself, the client retries a copy, an upload or a delete only if it names a generation.
_RETRY = storage.retry.DEFAULT_RETRY.with_delay(initial=0.25)
_WILDCARD = re.compile(r"[*?\[]")


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except exceptions.NotFound:
        raise FileNotFoundError(2, "No such object or bucket", path) from None
    except exceptions.BadRequest as error:
        if "requester pays" not in str(error).lower():
            raise
        raise InputError(
            f"{path} is in a bucket that bills its readers, and densepack bills no project; copy "
            "the files to a bucket of your own, with `gcloud storage cp --billing-project`"
        ) from None
    except (GoogleAuthError, exceptions.Forbidden, exceptions.Unauthorized) as error:
        raise InputError(
            f"cannot use {path}: {str(error)[:300]}; check the account's roles on the bucket, or "
            "run `gcloud auth application-default login`"
        ) from None


class Bucket(Storage):
    """`gs://` URLs. With `STORAGE_EMULATOR_HOST` set, the client goes there without credentials."""

    def __init__(self) -> None:
        with _explained("Cloud Storage"):
            self._client = storage.Client(project=None)
        self._at_hand: dict[str, _Object] = {}

    def _blob(self, path: str) -> storage.Blob:
        bucket, _, name = path.removeprefix("gs://").partition("/")
        return self._client.bucket(bucket).blob(name or "/")

    def status(self, path: str) -> Status | None:
        if path.endswith("/"):  # An empty object of such a name stands for a folder.
            return None
        with suppress(FileNotFoundError), _explained(path):
            (blob := self._blob(path)).reload(retry=_RETRY)
            return _status(blob)
        return None

    def match(self, pattern: str) -> dict[str, Status]:
        bucket, _, wanted = pattern.removeprefix("gs://").partition("/")
        with suppress(FileNotFoundError), _explained(pattern):
            blobs = (b for b in self._candidates(bucket, wanted) if _matches(b.name, wanted))
            return {f"gs://{bucket}/{blob.name}": _status(blob) for blob in blobs}
        return {}

    def folders(self, folder: str) -> list[str]:
        top = self._blob(f"{folder}/")
        with _explained(folder):
            level = self._client.list_blobs(
                top.bucket, prefix=top.name, delimiter="/", retry=_RETRY
            )
            return [prefix.split("/")[-2] for page in level.pages for prefix in page.prefixes]

    def _candidates(self, bucket: str, pattern: str) -> Iterator[storage.Blob]:
        """Lists nothing below a folder whose name does not fit the pattern."""
        prefix = _WILDCARD.split(pattern)[0]
        listed = functools.partial(self._client.list_blobs, bucket, retry=_RETRY)
        rest, is_deep, below = pattern[len(prefix) :].partition("/")
        if "**" in rest or (is_deep and rest == "*" and prefix.endswith("/")):
            yield from listed(prefix=prefix)
            return
        yield from (level := listed(prefix=prefix, delimiter="/"))
        folders = fnmatch.filter(level.prefixes, f"{prefix}{rest}/") if is_deep else []
        shared = os.path.commonprefix(folders)  # noqa: RUF071
        if folders[1:] and len(shared) > len(prefix):  # Partitions take one listing for them all.
            yield from listed(prefix=shared)
            return
        for folder in folders:
            start = _WILDCARD.split(below)[0]
            is_last = "/" not in below and "**" not in below
            yield from listed(prefix=folder + start, delimiter="/" if is_last else None)

    def read_range(self, path: str, start: int, length: int) -> bytes:
        with _explained(path):
            return _range(self._blob(path), start, length)

    def reader(self, path: str) -> BinaryIO:
        fetched = self._at_hand.get(path)
        return io.BufferedReader(fetched.reopened() if fetched else _Object(self._blob(path), path))

    @contextmanager
    def writer(self, path: str, mime_type: str) -> Iterator[BinaryIO]:
        """An object appears whole or not at all, so this is also the way to replace one."""
        with tempfile.TemporaryFile() as file:
            yield file
            with _explained(path):
                size = file.seek(0, io.SEEK_END)
                self._blob(path).upload_from_file(file, True, size, mime_type, retry=_RETRY)

    replacing = writer

    def update(self, path: str, change: Callable[[bytes | None], bytes]) -> None:
        """An upload fails if the object is no longer the one that was read, and is made anew.

        If only its reply was lost, the object then needs no further change.
        """
        while True:
            with _explained(path), suppress(exceptions.PreconditionFailed):
                old, generation = None, 0
                with suppress(exceptions.NotFound):
                    old = (blob := self._blob(path)).download_as_bytes(retry=_RETRY)
                    generation = blob.generation
                if (new := change(old)) != old:
                    self._blob(path).upload_from_string(
                        new, if_generation_match=generation, retry=_RETRY
                    )
                return

    def copy(self, source: str, target: str) -> None:
        old, new = self._blob(source), self._blob(target)
        with _explained(source):
            token = new.rewrite(old, retry=_RETRY)[0]
            while token:
                token = new.rewrite(old, token, retry=_RETRY)[0]

    def delete(self, path: str) -> None:
        with _explained(path):
            _delete(self._blob(path))

    def delete_tree(self, folder: str) -> None:
        """This also takes the folder markers."""
        self._delete_below(folder, lambda _: True)

    def delete_folder_markers(self, folder: str) -> None:
        """Deletes the empty objects by which TensorFlow marks folders."""
        self._delete_below(folder, lambda blob: blob.name.endswith("/") and not blob.size)

    def _delete_below(self, folder: str, is_chosen: Callable[[storage.Blob], bool]) -> None:
        top = self._blob(f"{folder.rstrip('/')}/")
        with _explained(folder), ThreadPoolExecutor(AT_ONCE) as pool:
            blobs = self._client.list_blobs(top.bucket, prefix=top.name, retry=_RETRY)
            list(pool.map(_delete, filter(is_chosen, blobs)))

    def with_starts_at_hand(self, paths: Sequence[str]) -> Iterator[str]:
        def fetched(path: str) -> _Object:
            (file := _Object(self._blob(path), path)).read(1)
            return file

        for start in range(0, len(paths), 4 * AT_ONCE):
            group = paths[start : start + 4 * AT_ONCE]
            with ThreadPoolExecutor(AT_ONCE) as pool:
                files = list(pool.map(fetched, group))
            for path, file in zip(group, files, strict=True):
                self._at_hand[path] = file
                try:
                    yield path
                finally:
                    self._at_hand.pop(path, None)


def _range(blob: storage.Blob, start: int, length: int) -> bytes:
    end = start + length - 1
    return blob.download_as_bytes(
        start=start, end=end, raw_download=True, checksum=None, retry=_RETRY
    )


def _delete(blob: storage.Blob) -> None:
    with suppress(exceptions.NotFound):  # An earlier try, whose reply was lost, has done it.
        blob.delete(retry=_RETRY)


def _status(blob: storage.Blob) -> Status:
    return Status(blob.size, (blob.generation,), f"{blob.size} {blob.crc32c} {blob.md5_hash}")


def _matches(name: str, pattern: str) -> bool:
    if name.endswith("/"):  # An empty object of such a name stands for a folder.
        return False
    if "**" in pattern:
        return fnmatch.fnmatchcase(name, pattern.replace("**/", "*"))
    return name.count("/") == pattern.count("/") and fnmatch.fnmatchcase(name, pattern)


class _Object(io.RawIOBase):
    """One generation of an object, fetched a range at a time."""

    def __init__(self, blob: storage.Blob, path: str) -> None:
        self._blob, self._path, self._position = blob, path, 0
        self._start, self._held = 0, b""
        self._size: int | None = None

    def reopened(self) -> "_Object":
        """Returns another reader, which starts with the bytes that this one holds."""
        other = _Object(self._blob, self._path)
        other._start, other._held, other._size = self._start, self._held, self._size
        return other

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END and self._size is None:
            with _explained(self._path):
                self._blob.reload(retry=_RETRY)
            self._size = self._blob.size
        self._position = offset + (0, self._position, self._size or 0)[whence]
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if self._size is not None and self._position >= self._size:
            return 0
        if not 0 <= self._position - self._start < len(self._held):
            follows = self._position == self._start + len(self._held)
            self._fetch(
                max(len(buffer), _FIRST_READ, min(2 * len(self._held) * follows, _LARGEST_READ))
            )
        part = memoryview(self._held)[self._position - self._start :][: len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _fetch(self, length: int) -> None:
        self._start, self._held = self._position, b""
        with _explained(self._path), suppress(exceptions.RequestRangeNotSatisfiable):
            try:
                self._held = _range(self._blob, self._start, length)
            except exceptions.NotFound:
                if not self._blob.generation:  # The client asks for the one that it first saw.
                    raise
                raise InputError(
                    f"{self._path} was replaced while it was being read; run again"
                ) from None
        if len(self._held) < length:
            self._size = self._start + len(self._held)
