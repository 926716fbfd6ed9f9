"""What the data could mean in two ways. Nothing is trained until the user has said which."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from densepack.artifacts.ingest import SPLITS
from densepack.core import gaps, spelling
from densepack.core.errors import InputError
from densepack.core.names import describe
from densepack.ingest.profile import DataProfile
from densepack.job.resolved import Job
from densepack.series.findings import Findings
from densepack.settings.data import Data


def ask(profile: DataProfile, job: Job) -> None:
    """Raises with each open question, and with the settings that answer it."""
    lines = on_markers(_every_marker(profile), job.data)
    if job.data.label_type != "text":
        remedy = "mend the file or, if they are classes of their own, set data.label_type: text"
        lines += [f"{doubt}; {remedy}" for doubt in _on_classes(profile)]
    if lines:
        raise InputError("\n".join(lines))


def on_markers(found: dict[float, str], data: Data) -> list[str]:
    """Asks of each number such as -999 that the settings do not explain, given where it lies."""
    return [
        f"{marker:g} lies apart from the other readings{found[marker]}; if it stands for a gap, "
        f"set data.missing: [{marker:g}], and if it is a reading, data.not_missing: [{marker:g}]"
        for marker in _unexplained(found, data)
    ]


def gap_markers(profile: DataProfile, job: Job) -> list[float]:
    """Returns the numbers that would be asked about."""
    return _unexplained(_every_marker(profile), job.data)


def markers_in(findings: Findings) -> dict[float, str]:
    """Returns those of series, and where each was found."""
    series: dict[float, list[str]] = {}
    for marker, name in findings.markers:
        series.setdefault(marker, []).append(name)
    return {marker: f" of {describe(sorted(names))}" for marker, names in sorted(series.items())}


def markers_among(profile: DataProfile) -> dict[float, str]:
    """Returns those of a table's rows."""
    rest = profile.unmarked
    if not (rest and rest.count[0]):
        return {}
    low, high = rest.low[0], rest.high[0]
    return {
        marker: f", which lie from {low:g} to {high:g}"
        for marker in gaps.MARKERS
        if profile.counts["marker", marker] and gaps.stands_apart(marker, low, high)
    }


def _every_marker(profile: DataProfile) -> dict[float, str]:
    return markers_in(profile.findings) | markers_among(profile)


def _unexplained(markers: Iterable[float], data: Data) -> list[float]:
    real = np.array(data.not_missing, np.float32)
    return [marker for marker in markers if np.float32(marker) not in real]


def _on_classes(profile: DataProfile) -> Iterator[str]:
    names = spelling.in_order(profile.classes_in(*SPLITS))
    plain = {name: spelling.plain(name) for name in names}
    spellings = Counter(plain.values())
    if alike := [name for name in names if spellings[plain[name]] > 1]:
        yield f"these classes may be one, spelt in several ways: {describe(alike)}"
    words = [name for name in names if not spelling.is_number(name)]
    if 0 < len(words) < len(names) - 1:
        yield f"among classes that are numbers stand the words {describe(words)}"
