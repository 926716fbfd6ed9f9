"""URLs of any other scheme that Beam has a file system for."""

import glob
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from apache_beam.io.filesystem import FileMetadata
from apache_beam.io.filesystems import FileSystems

from densepack.core.storage.base import Status, Storage


class BeamStorage(Storage):
    """Making one raises `ValueError` if Beam does not know the scheme."""

    def __init__(self, scheme: str) -> None:
        self._system = FileSystems.get_filesystem(f"{scheme}://")

    def status(self, path: str) -> Status | None:
        return self.match(glob.escape(path)).get(path) if self._system.exists(path) else None

    def match(self, pattern: str) -> dict[str, Status]:
        found: list[FileMetadata] = self._system.match([pattern])[0].metadata_list
        return {
            file.path: Status(
                file.size_in_bytes, (file.size_in_bytes, file.last_updated_in_seconds)
            )
            for file in found
            if not file.path.endswith("/")
        }

    def reader(self, path: str) -> BinaryIO:
        return self._system.open(path, compression_type="uncompressed")

    def writer(self, path: str, mime_type: str) -> BinaryIO:
        return self._system.create(path, mime_type, "uncompressed")

    @contextmanager
    def replacing(self, path: str, mime_type: str) -> Iterator[BinaryIO]:
        draft = f"{path.rpartition('/')[0]}/.{uuid.uuid4().hex}"
        try:
            with self.writer(draft, mime_type) as file:
                yield file
            self._system.rename([draft], [path])
        finally:
            if self._system.exists(draft):
                self.delete(draft)

    def delete(self, path: str) -> None:
        self._system.delete([path])

    def delete_tree(self, folder: str) -> None:
        self._system.delete(list(self.match(f"{glob.escape(folder)}/**")))
