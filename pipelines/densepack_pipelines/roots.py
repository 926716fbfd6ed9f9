"""A root on this machine: its lock and its metadata store."""

from collections.abc import Iterator
from contextlib import contextmanager

import filelock

from densepack.errors import InputError
from densepack_pipelines.config import Config

ARTIFACTS = "pipeline"


def database(config: Config) -> str:
    """Returns the path of ML Metadata's SQLite file."""
    return str(config.local_folder / "metadata.sqlite")


@contextmanager
def locked(config: Config) -> Iterator[None]:
    """Holds the root against other local runs. The lock dies with the process."""
    config.local_folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(config.local_folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another run is using {config.root}; wait for it, or set root") from None
    try:
        yield
    finally:
        lock.release()
