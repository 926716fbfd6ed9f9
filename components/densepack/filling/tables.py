"""Fills a table. A first pass measures its columns, and a second fills some rows at a time."""

import functools
import itertools
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from densepack.artifacts.workspace import Workspace
from densepack.core import gaps
from densepack.core.errors import InputError
from densepack.core.moments import Moments
from densepack.core.names import describe
from densepack.filling import imputer
from densepack.filling.base import MOST_VARIABLES, Filler, Prepared, Tally
from densepack.filling.guesses import Block
from densepack.ingest import questions
from densepack.ingest.profile import DataProfile
from densepack.job.requested import Settings
from densepack.reading import resolve
from densepack.reading.dataset import DataRange, Dataset, first_table
from densepack.reading.formats.base import Table
from densepack.reading.request import BATCH_CELLS, Batch, Request
from densepack.series.span_plan import groups_of
from densepack.serving.output import FILLED_COLUMNS
from densepack.tasks.base import Columns

_READINGS = "readings"


def plan(settings: Settings, paths: dict[str, str | Table], workspace: Workspace) -> Prepared:
    """The readings are those that would be packed. All the other columns are passed on as text."""
    first = next(iter(paths.values()))
    data = resolve.with_columns(settings.data, first)
    names = data.readings.names
    request = replace(Request.of(data), numbers=names)
    order = _columns_in_order(first, request)
    others = tuple(itertools.filterfalse({*names}.__contains__, order))
    dataset = Dataset(paths, replace(request, texts=others))
    measure = functools.partial(_measured, data.missing_numbers)
    profile = workspace.sum_over(measure, dataset.ranges)
    if asked := questions.on_markers(questions.markers_among(profile), data):
        raise InputError("\n".join(asked))
    moments = profile.readings[_READINGS]
    cells = np.array([profile.counts["range", part.number] for part in dataset.ranges]) * len(names)
    blank = list(itertools.compress(names, moments.count == 0))
    return Prepared(
        filler=_TableFiller(names, order, data.missing_numbers, moments),
        parts=[[dataset.ranges[n] for n in group] for group in groups_of(cells, BATCH_CELLS)],
        warnings=[f"{describe(blank)} has no reading at all, and stays blank"] if blank else [],
        notes=dataset.notes,
    )


def _columns_in_order(path: str | Table, request: Request) -> list[str]:
    """A column that holds a list gives way to its readings. Those of folders' names come last."""
    file, table = (None, path) if isinstance(path, Table) else first_table(path, request)
    heading = table.heading
    places = heading.locate(request, table.path)
    readings: dict[int, list[str]] = {}
    for name in request.numbers:
        readings.setdefault(places[heading.source(name)], []).append(name)
    names = (n for place, name in enumerate(heading.names) for n in readings.get(place, [name]))
    every = dict.fromkeys([*names, *(file.partition if file else ())])
    return [name for name in every if name not in ("", FILLED_COLUMNS)]


def _measured(missing: Sequence[float], part: DataRange) -> DataProfile:
    total = DataProfile()
    for _, batch in part.batches():
        values = gaps.as_nan(batch.checked().numbers, missing, np.float64)
        found = DataProfile(readings={_READINGS: Moments.of(values)})
        rounded = values.astype(np.float32)
        found.count_gap_markers(rounded, Moments.of(rounded))
        found.counts["range", part.number] = len(batch)
        total += found
    return total


@dataclass(frozen=True)
class _TableFiller(Filler):
    names: tuple[str, ...]  # Of the readings.
    order: list[str]  # Of all the columns.
    missing: tuple[float, ...]
    moments: Moments

    def __call__(self, part: Sequence[DataRange]) -> Generator[Columns, None, Tally]:
        tally = Tally()
        for batches in _gathered(part):
            numbers = np.concatenate([batch.numbers for batch in batches])
            values = gaps.as_nan(numbers, self.missing, np.float64)
            is_gap = np.isnan(values) & (self.moments.count > 0)
            places = np.arange(len(self.names))
            for own in np.array_split(places, -(-len(places) // MOST_VARIABLES)):
                known = self.moments.select(own.tolist())
                usual = np.broadcast_to(known.mean, (len(values), len(own)))
                block = Block(values[:, own], usual, along=1)
                filled = imputer.filled(block, is_gap[:, own], known.low, known.high)
                values[:, own] = filled.values
                tally += Tally(
                    {_READINGS: np.append(is_gap[:, own].sum(), filled.trial.sum(axis=1))}
                )
            columns = dict(zip(self.names, values.T, strict=True))
            for name in batches[0].texts:
                columns[name] = np.concatenate([b.texts[name].to_numpy(False) for b in batches])
            marks = ["|".join(itertools.compress(self.names, row)) for row in is_gap]
            yield {name: columns[name] for name in self.order} | {
                FILLED_COLUMNS: np.array(marks, object)
            }
        return tally


def _gathered(ranges: Sequence[DataRange]) -> Iterator[list[Batch]]:
    """Joins small batches, since there is little to learn from a few rows."""
    waiting = list[Batch]()
    following = list[Batch]()
    for _, batch in itertools.chain.from_iterable(part.batches() for part in ranges):
        following.append(batch.checked())
        if sum(batch.numbers.size for batch in following) >= BATCH_CELLS // 2:
            if waiting:
                yield waiting
            waiting, following = following, []
    yield waiting + following
