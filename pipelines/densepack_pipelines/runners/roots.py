"""A root on this machine: its lock, and the truth of its summary."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from densepack.artifacts import versions
from densepack.artifacts.summary import Summary
from densepack.core import files
from densepack.core.errors import InputError
from densepack_pipelines.config import Config


@contextmanager
def locked(config: Config) -> Iterator[None]:
    """Holds the root against other local runs. The lock dies with the process."""
    for folder in {
        config.local_folder,
        *([] if files.is_url(config.root) else [Path(config.root)]),
    }:
        _check_writable(folder)
    lock = filelock.FileLock(config.local_folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another run is using {config.root}; wait for it, or set root") from None
    try:
        reconcile(config.root)
        yield
    finally:
        lock.release()


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise
        raise InputError(
            f"cannot write to {folder}: {error.strerror}; make it writable, or set another root"
        ) from None


def reconcile(root: str) -> None:
    """Makes `summary.json` name the served version, after a rollback or a kill just after a push.

    Where the root cannot be written to, or the file is damaged, it is left for the next run.
    """
    with suppress(InputError, OSError):
        summary, served = Summary.find(root), versions.served(root)
        if not summary or not served or summary.version == str(served.number):
            return
        record, mark = versions.VersionRecord.find(served.folder), served.rollback
        own = Summary.find(served.extras) or Summary(
            verdict="pushed",
            reason="the run ended before its report",
            pushed=True,
            metrics=record.metrics if record else {},
            rows=versions.IngestRecord.read(served.extras).rows,
            unlabelled_rows=0,
            warnings=[],
            drift=[],
            steps=record.steps if record else {},
        )
        own.served, own.steps = served.folder, summary.steps if mark else own.steps
        own.reason = f"version {mark.restores} was restored by a rollback" if mark else own.reason
        own.write(root)
