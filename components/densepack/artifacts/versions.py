"""The pushed models under `<root>/serving`, and what each keeps beside its graph."""

import itertools
import os
import posixpath
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar

import filelock

from densepack.artifacts import reference
from densepack.artifacts.ingest import SPLITS, IngestRecord
from densepack.artifacts.record import Record
from densepack.artifacts.scores import Metrics
from densepack.artifacts.summary import REPORT, Step, Summary
from densepack.core import files
from densepack.core.errors import InputError, Refused

GRAPH = "saved_model.pb"
TFLITE = "model.tflite"
EXTRAS = "assets.extra"
STATISTICS = f"{EXTRAS}/statistics-{{split}}.pb"
# The hash of the export, followed by how its data is read. It tells one model from another.
ORIGIN = f"{EXTRAS}/origin.txt"
JUDGED = f"{EXTRAS}/judged"  # In a refitted model, the one that the Evaluator scored.
# An empty file, named after the number that the push gave. So a listing shows it, and a copy that
# someone has renamed still has it.
_NUMBER = ".version"
_CLOCK_SLACK = 86_400  # In seconds. Another machine's clock may be ahead by so much.
TURN_SECONDS = 30
_END = 253_402_300_800  # The start of the year 10000.
_DATA_FILES = [f"{EXTRAS}/{IngestRecord.file_name}", *(STATISTICS.format(split=s) for s in SPLITS)]


class VersionRecord(Record):
    """What a version was made from. Versions of the first release have none."""

    file_name: ClassVar[str] = f"{EXTRAS}/version.json"

    name: str
    config: dict[str, Any]
    fingerprint: str | None  # Of the data.
    metrics: Metrics
    # A hash of the data, the settings and the user's code. It recognises a model that has been
    # trained again, whose files differ although it is the same model.
    recipe: str | None
    data_digest: str  # Of the files that describe the training data.
    forced: bool = False  # Whether it was pushed although its gate refused it.
    steps: dict[str, Step] = {}  # Some that made it, which `clean` keeps with their inputs.


class Rollback(Record):
    """Marks a version as a copy of an earlier one."""

    file_name: ClassVar[str] = f"{EXTRAS}/rollback.json"

    restores: int
    withdrawn: list[int]  # Every version that has been rolled back, and not restored since.


_ADDED_TO_THE_EXPORT = {
    *_DATA_FILES,
    ORIGIN,
    reference.FILE,
    VersionRecord.file_name,
    Rollback.file_name,
    f"{EXTRAS}/{REPORT}",
    f"{EXTRAS}/{Summary.file_name}",
}


@dataclass(frozen=True)
class Version:
    """The folder of one exported model."""

    folder: str

    @property
    def number(self) -> int:
        """The version's number, which is the time of its push in seconds since 1970."""
        return int(posixpath.basename(self.folder))

    @property
    def date(self) -> datetime:
        """When it was pushed."""
        return datetime.fromtimestamp(self.number, UTC)

    @property
    def pushed_as(self) -> int | None:
        """The number that its push gave it, whatever its folder is called now, if that is known."""
        for path in files.under(self.folder, f"*{_NUMBER}"):
            return _marked_number(path)
        with suppress(InputError):  # Earlier releases have it only in the report of their run.
            summary = None if self.rollback else Summary.find(self.extras)
            return int(summary.version) if summary and summary.version else None
        return None

    @property
    def is_under_a_root(self) -> bool:
        """Whether it lies where a push puts it."""
        above, name = posixpath.split(self.folder)
        return posixpath.basename(above) == "serving" and name.isdecimal()

    @property
    def root(self) -> str:
        """The root that it was pushed to."""
        if not self.is_under_a_root:
            raise InputError(f"{self.folder} is not a version under a run's root; give the root")
        return posixpath.dirname(posixpath.dirname(self.folder))

    @property
    def extras(self) -> str:
        """The folder of what densepack keeps beside the graph."""
        return files.join(self.folder, EXTRAS)

    @property
    def origin(self) -> str | None:
        """What tells this model from any other, or None unless densepack's Pusher made it."""
        path = files.join(self.folder, ORIGIN)
        return files.read(path).decode(errors="replace") if files.exists(path) else None

    @property
    def rollback(self) -> Rollback | None:
        """The mark of a copy that a rollback made, unless that is damaged."""
        with suppress(InputError):
            return Rollback.find(self.folder)
        return None

    def digest(self) -> str:
        """Returns a hash of the export, without what the Pusher adds to it."""
        names = [name for name in files.tree(self.folder) if name not in _ADDED_TO_THE_EXPORT]
        names = [name for name in names if _marked_number(name) is None]
        return files.digest(files.join(self.folder, name) for name in names)

    def data_digest(self) -> str:
        """Returns a hash of the files that describe the training data."""
        paths = (files.join(self.folder, name) for name in _DATA_FILES)
        return files.digest(filter(files.exists, paths))

    def is_intact(self) -> bool:
        """Whether every file is as it was pushed. An export made elsewhere cannot be checked."""
        try:
            record, origin = VersionRecord.find(self.folder), self.origin
            if origin is None:
                return record is None and is_model(self.folder)
            if not record:  # Otherwise its digest covers this file, which may be large.
                IngestRecord.read(self.extras)
            Rollback.find(self.folder)
            described = self.data_digest()
        except (InputError, FileNotFoundError):
            return False
        return origin.startswith(self.digest()) and (not record or record.data_digest == described)


def is_model(folder: str) -> bool:
    """Whether a folder holds an exported model."""
    return files.exists(files.join(folder, GRAPH))


def judged(folder: str) -> str:
    """Returns the form of a model that has not learned its eval rows, and so can be compared."""
    return twin if is_model(twin := files.join(folder, JUDGED)) else folder


def listed(root: str) -> list[Version]:
    """Returns the complete versions under a root, oldest first.

    A copy that was put there by hand counts, unless no push can have had its number yet, or unless
    it would undo a rollback. One stray copy would otherwise be served in place of every push.
    """
    marks = _marks(root)
    latest = time.time() + _CLOCK_SLACK
    found = list[Version]()
    for version, own in marks.items():
        is_ahead = version.number > latest
        own = version.pushed_as if own is None and is_ahead else own
        is_copy = own not in (None, version.number)
        is_stray = version.number >= _END or (is_copy and (is_ahead or own in _withdrawn(found)))
        if not is_stray:
            found.append(version)
    return found


def numbered(root: str) -> list[Version]:
    """Returns the same, and the stray models among them."""
    return list(_marks(root))


def _marks(root: str) -> dict[Version, int | None]:
    """Returns each model in a numbered folder, in order, with the number that its mark gives."""
    paths = files.under(files.join(root, "serving"), "*/*")
    models = [Version(posixpath.dirname(p)) for p in paths if posixpath.basename(p) == GRAPH]
    models = [model for model in models if model.is_under_a_root]
    marks = {posixpath.dirname(p): _marked_number(p) for p in paths if p.endswith(_NUMBER)}
    return {model: marks.get(model.folder) for model in sorted(models, key=lambda m: m.number)}


def _marked_number(path: str) -> int | None:
    mark = re.fullmatch(rf"(\d+){re.escape(_NUMBER)}", posixpath.basename(path))
    return int(mark[1]) if mark else None


def served(root: str) -> Version | None:
    """Returns the served version, which is the one with the highest number."""
    return next(reversed(listed(root)), None)


def newest_folders(path: str, since: str) -> list[tuple[str, bool]]:
    """Returns a root's numbered folders from one on, and whether each holds a model.

    That changes whenever the served version does, and takes two requests however many there are.
    """
    serving = (
        path if posixpath.basename(path.rstrip("/")) == "serving" else files.join(path, "serving")
    )
    names = (
        name for name in files.folders(serving) if name.isdecimal() and int(name) >= int(since)
    )
    return [(name, is_model(files.join(serving, name))) for name in sorted(names)]


def root_of(path: str) -> str:
    """Returns the root that a root or its `serving` folder means."""
    parent, name = posixpath.split(path.rstrip("/"))
    return parent if name == "serving" and not listed(path) else path


def resolve(path: str, number: int | None = None) -> Version:
    """Returns the model meant by a root, its `serving` folder or one version's folder."""
    found = [Version(path.rstrip("/"))] if is_model(path) else listed(root_of(path))
    found = found or numbered(root_of(path))
    if not found:
        raise InputError(f"no pushed model at {path}; give a run's root, or a version's folder")
    if number is not None:
        found = [version for version in listed(root_of(path)) if version.number == number]
        if not found:
            raise InputError(f"{path} has no version {number}; `densepack versions` lists them")
    return found[-1]


def verified(version: Version) -> Version:
    """Returns a version that is whole, and refuses one that is not."""
    if not version.is_intact():
        raise InputError(
            f"the model in {version.folder} is damaged; push it again with `densepack run`, "
            "or go back to another with `densepack rollback`"
        )
    return version


def withdrawn(root: str) -> list[int]:
    """Returns the numbers of the versions that have been rolled back."""
    return sorted(_withdrawn(listed(root)))


def _withdrawn(found: list[Version]) -> set[int]:
    """Where the newest mark is damaged, the versions since the model's last copy were withdrawn."""
    while found:
        *found, newest = found
        if mark := newest.rollback:
            return set(mark.withdrawn)
        if files.exists(files.join(newest.folder, Rollback.file_name)):
            copies = [version.number for version in found if version.origin == newest.origin]
            since = {version.number for version in found if copies and version.number > copies[-1]}
            return (_withdrawn(found) | since) - set(copies)
    return set()


def _claimed(root: str, number: int) -> bool:
    """A bucket has no lock, so there a push takes a number by writing its claim first."""
    path, token = files.join(root, ".claims", str(number)), uuid.uuid4().bytes
    files.update(path, lambda earlier: earlier or token)
    return files.read(path) == token


def _take_the_turn(root: str, replaces: Version | None, version: Version) -> None:
    """Lets only one push at a time replace a version, by a precondition on one object.

    It returns when it is this push's turn, or when another has ended. A push that has held the turn
    for too long without ending is taken to have been killed.
    """
    path = files.join(root, ".claims", f"after-{replaces.number if replaces else 'none'}")
    own = str(version.number).encode()
    killed = set[bytes]()
    while True:
        files.update(path, lambda holder: holder if holder and holder not in killed else own)
        if (holder := files.read(path)) == own:
            return
        deadline = time.monotonic() + TURN_SECONDS
        while time.monotonic() < deadline:
            if served(root) != replaces:
                return
            time.sleep(TURN_SECONDS / 30)
        killed.add(holder)


@contextmanager
def publishing(root: str, source: str, replaces: Version | None) -> Iterator[tuple[str, Version]]:
    """Makes a copy of an export the served version, so that it appears whole or not at all.

    A local folder is renamed into place. A bucket cannot do that, so there the graph comes last.

    Args:
        root: The root that holds the versions.
        source: The export.
        replaces: The version that must still be the served one at the moment of the push.

    Yields:
        The folder in which files may be added or changed, and the version that it will become.
    """
    local = not files.is_url(root)
    if local:
        os.makedirs(root, exist_ok=True)
    with filelock.FileLock(files.join(root, ".push.lock")) if local else nullcontext():
        # A folder that a killed push left behind, or that has lost its graph, has a number too.
        names = (name.partition("/")[0] for name in files.tree(files.join(root, "serving")))
        numbers = {int(name) for name in names if name.isdecimal()}
        taken = [number for number in numbers if number <= time.time() + _CLOCK_SLACK]
        taken += [replaces.number] if replaces else []
        number = max(int(time.time()), max(taken, default=0) + 1)
        number = number if local else next(n for n in itertools.count(number) if _claimed(root, n))
        version = Version(files.join(root, "serving", str(number)))
        draft = files.join(root, ".staging") if local else version.folder
        if local:
            files.delete_tree(draft)
        old_marks = map(posixpath.basename, files.under(source, f"*{_NUMBER}"))
        files.copy_tree(source, draft, skip=[GRAPH, *old_marks])
        files.share_large_files(draft, [replaces.folder] if replaces else [])
        files.write(files.join(draft, f"{number}{_NUMBER}"), "")
        yield draft, version
        if not local:
            _take_the_turn(root, replaces, version)
        if (now := served(root)) != replaces:
            files.delete_tree(draft)
            raise Refused(
                f"version {now and now.number} became the served one during this run, and the "
                "model has not been compared with it; run again"
            )
        files.copy(files.join(source, GRAPH), files.join(draft, GRAPH))
        if local:
            os.makedirs(posixpath.dirname(version.folder), exist_ok=True)
            os.rename(draft, version.folder)
