"""A root's versions as a user sees them, and the way back to an earlier one."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from densepack.artifacts import versions
from densepack.artifacts.ingest import IngestRecord
from densepack.artifacts.scores import Metrics
from densepack.artifacts.summary import REPORT, Summary, figure
from densepack.artifacts.versions import Rollback, Version, VersionRecord
from densepack.core import files
from densepack.core.errors import InputError


class Entry(BaseModel):
    """One version. What the first release did not store is empty."""

    version: int
    date: datetime | None
    path: str
    served: bool
    rolled_back: bool
    damaged: bool
    forced: bool = False
    restores: int | None = None  # The version that this one is a copy of.
    data: list[str] = []
    fingerprint: str | None = None
    rows: dict[str, int] = {}
    metrics: Metrics = {}
    config: dict[str, Any] | None = None
    changes: dict[str, Any] = {}  # The settings that differ from those of the version before.
    report: str | None = None

    def lines(self) -> list[str]:
        """Returns the entry as text."""
        states = {
            "served": self.served,
            f"restores {self.restores}": self.restores,
            "forced past its gate": self.forced,
            "rolled back": self.rolled_back,
            "damaged": self.damaged,
        }
        state = ", ".join(name for name, holds in states.items() if holds)
        data = [f"{sum(self.rows.values()):,} rows"] if self.rows else []
        data += [f"fingerprint {self.fingerprint[:12]}"] if self.fingerprint else []
        details = {
            "Data:": [*self.data, *data],
            "Changed:": [f"{key}={json.dumps(value)[:60]}" for key, value in self.changes.items()],
            "Metrics:": [f"{name} {figure(value)}" for name, value in self.metrics.items()],
        }
        date = (
            f"{self.date:%Y-%m-%d %H:%M} UTC"
            if self.date
            else "(no push made this folder, so it is not served)"
        )
        return [
            f"{self.version}  {date}  {state}".rstrip(),
            *(f"  {title:<8} {', '.join(parts)}" for title, parts in details.items() if parts),
        ]


def entries(path: str) -> list[Entry]:
    """Returns the versions under a root, oldest first."""
    root, found = versions.root_of(path), list[Entry]()
    listed, withdrawn = _listed(root), versions.withdrawn(root)
    pushed = set(listed)
    for version in versions.numbered(root):
        entry = Entry(
            version=version.number,
            date=version.date if version in pushed else None,
            path=version.folder,
            served=version == listed[-1],
            rolled_back=version.number in withdrawn,
            damaged=not (version in pushed and version.is_intact()),
        )
        if not entry.damaged:
            _fill(entry, version)
        if entry.config and (before := next((e.config for e in found[::-1] if e.config), None)):
            old, new = dict(_flat(before)), dict(_flat(entry.config))
            entry.changes = {key: new.get(key) for key in old | new if old.get(key) != new.get(key)}
        found.append(entry)
    return found


def roll_back(root: str, number: int | None) -> tuple[int, Version]:
    """Serves a copy of an earlier version. Returns that one's number, and the copy.

    It is a copy because TensorFlow Serving, like densepack, serves the highest number.
    """
    listed, withdrawn = _listed(root), set(versions.withdrawn(root))
    original = {version.number: _original(version) for version in listed}
    current = original[listed[-1].number]
    if number is None:
        if not (target := _way_back(listed, withdrawn)):
            raise InputError(
                f"{root} has no earlier version to go back to; `densepack versions` lists them"
            )
    else:
        target = versions.verified(versions.resolve(root, number))
        if original[number] == current and listed[-1].is_intact():
            raise InputError(f"version {number} is the served model already")
    restored = original[target.number]
    withdrawn |= {n for n in original if n > target.number or original[n] == current}
    withdrawn -= {n for n in original if original[n] == restored}
    with versions.publishing(root, target.folder, replaces=listed[-1]) as (draft, copy):
        Rollback(restores=restored, withdrawn=sorted(withdrawn)).write(draft)
    return restored, copy


def remove_all_but(root: str, count: int) -> tuple[list[Version], int]:
    """Keeps the newest few versions, and the one that a rollback would return to.

    Returns those that it removed, and their size.
    """
    listed, withdrawn = versions.listed(root), set(versions.withdrawn(root))
    kept = {*listed[-count:], _way_back(listed, withdrawn) if listed else None}
    if any(version and version.number in withdrawn for version in kept):
        kept.update([version for version in listed if version.rollback][-1:])  # It says which were.
    old = [version for version in listed if version not in kept]
    size = sum(file.size for version in old for file in files.tree(version.folder).values())
    for version in old:
        files.delete(files.join(version.folder, versions.GRAPH))  # So none is ever half a model.
        files.delete_tree(version.folder)
    return old, size


def _way_back(listed: list[Version], withdrawn: set[int]) -> Version | None:
    current = _original(listed[-1])
    earlier = [v for v in listed if v.number < current and _original(v) != current]
    earlier.sort(key=lambda version: (version.number in withdrawn, -version.number))
    return next((version for version in earlier if version.is_intact()), None)


def metrics_of(version: Version) -> Metrics:
    """Returns those of the eval rows. The first release kept them for its latest run alone."""
    if record := VersionRecord.find(version.folder):
        return record.metrics
    summary = Summary.find(version.root)
    is_its_own = summary and not summary.failed and summary.version == str(version.number)
    return summary.metrics if summary and is_its_own else {}


def _listed(root: str) -> list[Version]:
    if not (listed := versions.listed(root)):
        raise InputError(f"no pushed model at {root}; give a run's root")
    return listed


def _original(version: Version) -> int:
    return mark.restores if (mark := version.rollback) else version.number


def _fill(entry: Entry, version: Version) -> None:
    entry.restores = None if _original(version) == version.number else _original(version)
    if ingest := IngestRecord.find(version.extras):
        entry.data, entry.rows = list(ingest.paths.values()), ingest.rows
    if record := VersionRecord.find(version.folder):
        entry.fingerprint, entry.config = record.fingerprint, record.config
        entry.forced = record.forced
    entry.metrics = metrics_of(version)
    if files.exists(report := files.join(version.extras, REPORT)):
        entry.report = report


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
