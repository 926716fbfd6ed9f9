"""What the user should hear of the data, although the run can go on."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from densepack.artifacts.health import Episode
from densepack.artifacts.ingest import SPLITS
from densepack.core.names import compress, describe
from densepack.ingest.profile import DataProfile
from densepack.job.resolved import Job
from densepack.series.findings import Counts, Findings
from densepack.series.panel import Panel

_MOST_EPISODES, _MOST_SERIES = 12, 50

_WARNINGS = {
    "unlabelled": "rows have no label and are left out",
    "missing targets": "targets are among data.missing, and count as blank",
    "missing features": "values of number features are among data.missing, and count as blank",
    "no history": "windows have no reading in their history, and are left out",
    "no target": "windows have no reading to predict, and are left out",
    "no reading": "days have no reading, and are left out",
    "partial sums": (
        "periods lack some of their readings, so their sums are gaps; if no line means that "
        "nothing happened, set data.series.absent: 0, but for a running total set aggregate: last "
        "and differences: all"
    ),
    "total lacks a part": (
        "forecasts of totals are blank, because one of their parts has no reading in its history; "
        "if no line means 0, set data.series.absent: 0"
    ),
    "total unread": (
        "forecasts of totals have no interval, because at each time of their history a part has a "
        "gap; `densepack fill` can close those"
    ),
    "sparse history": "series have a history that is mostly gaps, so forecasts rest on little",
    "partly known": "series lack known values for some of the horizon, which are filled in",
    "unclear": (
        "lines lie in the hour that the clock shows twice, with nothing to tell which pass they "
        "belong to, and count as gaps; give the times their offsets, or list both passes in order"
    ),
    "skipped hour": "series lack the hour that summer time skips; if so, set data.series.timezone",
}
_NOTES = {
    "empty rows": "rows of nothing but separators were skipped",
    "repeated headers": "lines repeat the header, and were skipped",
    "shared times": (
        "readings share their time with another value of their series, and were combined with it; "
        "if they belong to different series, set data.series.key"
    ),
    "repeats": "readings were given twice with the same value, and count once",
}


def in_words(findings: Findings) -> tuple[list[str], list[str]]:
    """Returns warnings and notes."""
    counts = findings.counts
    warnings = [f"{counts[kind]:,} {text}" for kind, text in _WARNINGS.items() if counts[kind]]
    notes = [f"{counts[kind]:,} {text}" for kind, text in _NOTES.items() if counts[kind]]
    return warnings + on_odd_readings(findings) + on_episodes(findings.longest_first), notes


def on_odd_readings(findings: Findings) -> list[str]:
    """Returns warnings on outliers and on markers of gaps."""
    warnings = []
    if findings.outliers:
        number = sum(found.number for found in findings.outliers)
        latest = sorted(f"{o.name} is {o.value:.7g} at {o.time}" for o in findings.outliers)
        warnings.append(
            f"{number:,} readings lie far from all others of their series: "
            f"{describe(latest)}; if a value stands for a gap, list it in data.missing"
        )
    markers = sorted(findings.markers)
    for marker, found in itertools.groupby(markers, key=lambda pair: pair[0]):
        warnings.append(
            f"{marker:g} is among the readings of {describe([name for _, name in found])}, and "
            f"lies apart from the others; if it stands for a gap, set data.missing: [{marker:g}]"
        )
    return warnings


def on_episodes(episodes: list[Episode]) -> list[str]:
    """Gives each series' first episode a line, and names the series that are left."""
    by_series = defaultdict(list)
    for episode in episodes:
        by_series[episode.series].append(episode)
    lines = [
        first.text + ("; it has other such episodes too" if others else "")
        for first, *others in list(by_series.values())[:_MOST_EPISODES]
    ]
    if rest := list(by_series)[_MOST_EPISODES:]:
        names = describe(sorted(rest), _MOST_SERIES)
        lines.append(f"{len(rest):,} more series are silent, stuck or shifted at times: {names}")
    return lines


def closed_periods(panel: Panel) -> list[int]:
    """Returns the periods of the day that never have a reading, and so cannot be forecast."""
    day = panel.axis.frequency.seasons.get("day")
    seen = panel.timeline
    if not day or not panel.spec.horizon or panel.series.absent is not None or not seen.is_exact:
        return []
    closed = np.setdiff1d(np.arange(day), seen.times % day)
    is_sure = len(seen.times) >= 7 * day / 3 and len(closed) >= 0.1 * day
    return closed.tolist() if is_sure else []


def on_running_totals(counts: Counts, aggregates: bool) -> list[str]:
    """Offers the differences of the columns that only rise."""
    names = [key[1] for key, count in counts.items() if key[:1] == ("rising",) and count > 0]
    if not names:
        return []
    return [
        f"{describe(names)} only rises, as a running total does; to forecast what is added in each "
        f"period, set data.series.differences: [{', '.join(compress(names))}]"
        + ", with aggregate: last"
        * aggregates
    ]


def on_flat_rows(count: int, names: list[str]) -> str:
    """Names the rows that a stuck or dead sensor may have filled."""
    more = f" and {count - len(names):,} more" if count > len(names) else ""
    return f"{count:,} rows hold one value throughout: {'; '.join(names)}{more}"


def warnings(profile: DataProfile, job: Job) -> list[str]:
    """Returns the warnings on the columns and the classes."""
    found = [*_on_columns(profile, job), *_on_classes(profile)]
    if job.data.train and job.data.train == job.data.eval:
        found.append("train and eval are the same file, so the metrics flatter the model")
    return found


def _on_columns(profile: DataProfile, job: Job) -> Iterator[str]:
    if not (train := profile.readings.get("train")):
        return
    names, blurred = np.array(job.spec.names, object), np.zeros(len(train.count), bool)
    if exact := profile.rounding:
        error, spread = np.split(exact.high, 2)[1], np.split(exact.high - exact.low, 2)[0]
        blurred = (error > 0.01 * spread) & (spread > 0)
    for chosen, finding in (
        (train.count == 0, "blank in every training row; it keeps its position"),
        ((train.low == train.high) & ~blurred, "constant in the training rows"),
        (blurred, "the spread is too fine for float32's 7 digits; subtract the offset"),
    ):
        chosen = chosen & ~np.array(job.data.optional_columns)
        if chosen.any():
            yield f"{describe(list(names[chosen]))}: {finding}"


def _on_classes(profile: DataProfile) -> Iterator[str]:
    train, held_out = map(profile.classes_in, SPLITS)
    if unseen := [f"{name} ({rows} rows)" for name, rows in held_out.items() if name not in train]:
        yield f"classes seen only in the eval rows count as errors: {describe(unseen)}"
    merged = defaultdict(list)
    for name, cell in sorted(profile.spellings):
        merged[name].append(cell)
    if several := [" and ".join(cells) for name, cells in merged.items() if name and cells[1:]]:
        yield (
            f"these spellings are read as one class: {describe(several)}; "
            "to keep them apart, set data.label_type: text"
        )
