"""What a place for files has to provide."""

import glob
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple

CHUNK = 1 << 22
AT_ONCE = 8  # Requests to a remote storage. Google's client keeps ten connections.


class Status(NamedTuple):
    """What is known of a file without reading it."""

    size: int
    revision: tuple[float, ...]  # This changes whenever the file is written.
    checksum: str | None = None


class Storage(ABC):
    """A file system. An absent file raises `FileNotFoundError` when it is read."""

    @abstractmethod
    def status(self, path: str) -> Status | None:
        """Returns None if there is no file at the path."""

    @abstractmethod
    def match(self, pattern: str) -> dict[str, Status]:
        """Returns the files that match a glob."""

    @abstractmethod
    def reader(self, path: str) -> BinaryIO:
        """Opens a file's bytes, exactly as they are stored."""

    @abstractmethod
    def writer(self, path: str, mime_type: str) -> AbstractContextManager[BinaryIO]:
        """Creates a file, and the folders above it."""

    @abstractmethod
    def replacing(self, path: str, mime_type: str) -> AbstractContextManager[BinaryIO]:
        """Replaces a file in one step, once all is written."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Deletes one file."""

    @abstractmethod
    def delete_tree(self, folder: str) -> None:
        """Deletes a folder and all that is in it, if it exists."""

    def folders(self, folder: str) -> list[str]:
        """Returns the names of the folders directly inside one."""
        return sorted({path.split("/")[-2] for path in self.match(f"{glob.escape(folder)}/*/*")})

    def read_range(self, path: str, start: int, length: int) -> bytes:
        """Returns some of a file's bytes."""
        with self.reader(path) as file:
            file.seek(start)
            return file.read(length)

    def update(self, path: str, change: Callable[[bytes | None], bytes]) -> None:
        """Reads a file and replaces it. Only a subclass can keep others out in the meantime."""
        old = None
        if self.status(path):
            with self.reader(path) as file:
                old = file.read()
        new = change(old)
        with self.replacing(path, "application/octet-stream") as file:
            file.write(new)

    def copy(self, source: str, target: str) -> None:
        """Copies one file within this storage."""
        with self.reader(source) as old, self.writer(target, "application/octet-stream") as new:
            shutil.copyfileobj(old, new, CHUNK)

    def with_starts_at_hand(self, paths: Sequence[str]) -> Iterator[str]:
        """Yields each path. While it is the current one, its first bytes are cheap to read."""
        return iter(paths)
