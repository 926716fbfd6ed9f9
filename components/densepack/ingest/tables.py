"""The ingest of a table, in which each row of the files is a row to learn from."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from densepack.artifacts import examples
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import DateStyle
from densepack.core import gaps, spelling
from densepack.core.errors import InputError
from densepack.core.moments import Moments
from densepack.core.parallel import SumOver
from densepack.core.timeline import Timeline
from densepack.ingest import labels, split
from densepack.ingest.base import Ingest, Store
from densepack.ingest.profile import DataProfile
from densepack.job.requested import Settings
from densepack.job.resolved import Job
from densepack.reading import resolve, times
from densepack.reading.context import Context, map_distinct, texts_of
from densepack.reading.dataset import DataRange, Dataset
from densepack.reading.request import MAX_PROBLEMS, Batch, Request

_ROUNDING_ROWS = 1000  # Of each batch, to see whether float32 is fine enough.


class TableIngest(Ingest):
    """Reads the ranges side by side. A split by order or by date takes a first pass over them."""

    def __init__(self, settings: Settings, keep: Sequence[str], sum_over: SumOver) -> None:
        data = resolve.with_columns(settings.data, next(iter(settings.data.paths.values())))
        super().__init__(Job.resolved(settings).changed(data=data), keep, sum_over)
        column, form = data.split.column, data.split.date_format or data.date_format
        styles = {name: DateStyle(format=data.date_format) for name in data.side_features}
        styles |= {column: DateStyle(format=form)} if column else {}
        context = Context.of(self._kinds() | labels.kinds(self.job), styles)
        texts = (column,) if column else ()
        request = replace(Request.of(data), numbers=self.job.spec.names, texts=texts)
        self.dataset = Dataset(data.paths, context.added_to(request))
        context = context.settled(self.dataset)
        self.dates = {name: reader.style for name, reader in context.readers.items()}
        self._reader = _RangeReader(self.job, context, self._date_reader(form))

    def _date_reader(self, form: str | None) -> times.TimeReader | None:
        """Returns None unless the split is by a column of dates. Plain numbers need no reader."""
        division = self.job.data.split
        if division.by != "date" or not division.column:
            return None
        first = next(iter(texts_of(self.dataset, division.column))).unique().to_pylist()
        if not form and times.are_plain_numbers([t for t in first[:1000] if t]):
            return None
        reader = times.TimeReader(division.column, DateStyle(format=form), "data.split.date_format")
        return reader.settled(texts_of(self.dataset, division.column))

    def run(self, store: Store | None, scratch: str) -> DataProfile:
        data, dates = self.job.data, self._reader.dates
        cutoff = 1 - data.eval_fraction
        if data.split.at and dates:
            at = times.one_time(data.split.at, dates.style, "data.split.at")
            cutoff = float(at.clock[0] - np.nan_to_num(at.offset[0]))
        elif data.split.at:
            cutoff = _number(data.split.at, "data.split.at")
        elif data.path and data.split.by in ("order", "date"):
            timeline = self._sum_over(self._reader.timeline, self.dataset.ranges)
            cutoff = timeline.cutoff(data.eval_fraction)
        read = functools.partial(self._reader.read, cutoff, store)
        return self._sum_over(read, self.dataset.ranges)


@dataclass(frozen=True)
class _RangeReader:
    job: Job
    context: Context
    dates: times.TimeReader | None

    def timeline(self, part: DataRange) -> Timeline:
        """Reads a range for its times. Its faults wait for the second pass."""
        timeline = Timeline()
        with contextlib.suppress(InputError):
            for _, keys, found in self._keyed(part):
                timeline += Timeline.of(keys)
                if found.problems:
                    break
        return timeline

    def read(self, cutoff: float, store: Store | None, part: DataRange) -> DataProfile:
        """Reads a range. Its faults are returned, so that those of all ranges come together."""
        total = DataProfile()
        try:
            for number, (rows, keys, found) in enumerate(self._keyed(part)):
                total += found
                if len(total.problems) >= (1 if store else MAX_PROBLEMS):
                    break
                for name, side in split.divided(rows, keys >= cutoff).items():
                    total += DataProfile.of(name, side, self.job)
                    if store:
                        store(name, f"{part.number:05}-{number:05}", side)
        except InputError as error:
            total.problems.append(str(error))
        return total

    def _keyed(self, part: DataRange) -> Iterator[tuple[Rows, np.ndarray, DataProfile]]:
        """Yields the labelled rows with a key for each. Those from the cutoff on are eval rows."""
        data, width = self.job.data, len(self.job.spec.names)
        for first, batch in part.batches():
            exact = batch.numbers[:, :width]
            rows = Rows(gaps.as_nan(exact, data.missing_numbers), self.context.columns(batch))
            rows.columns[examples.ROW] = np.arange(first, first + len(batch))
            chosen, found = labels.labelled(rows, self.job, batch.decimal, batch.place)
            found.problems[:0] = batch.problems
            if chosen[-1:].any() and _ends_in_totals(rows.values):
                found.problems.append(
                    f"{batch.place(len(batch) - 1)} holds the totals of the other rows; remove it"
                )
            found.counts.update(
                {"empty rows": batch.empty_rows, ("range", part.number): len(batch)}
            )
            found.counts.update({"repeated headers": batch.repeated_headers})
            found.rounding = _rounding(exact[:_ROUNDING_ROWS], rows.values[:_ROUNDING_ROWS])
            rows = rows if chosen.all() else rows[chosen]
            yield rows, self._keys(part.group, rows, batch, np.flatnonzero(chosen)), found

    def _keys(self, group: str, rows: Rows, batch: Batch, lines: np.ndarray) -> np.ndarray:
        division = self.job.data.split
        if group != "path":
            return np.full(len(rows), float(group == "eval"))
        if not division.column:
            order = rows.columns[examples.ROW].astype(float)
            return order if division.by == "order" else split.by_hash(rows.values)
        texts = batch.texts[division.column].take(pa.array(lines))
        if division.by == "group":
            return split.by_group(texts)
        if not self.dates:
            return map_distinct(texts, lambda t: _number(t, f"column {division.column}"), float)
        found = self.dates.read(texts, lambda row: batch.place(int(lines[row])))
        if (blank := np.isnan(found.clock)).any():
            where = batch.place(int(lines[blank.argmax()]))
            raise InputError(f"{where}, column {division.column}: the date of the split is blank")
        return found.clock - np.nan_to_num(found.offset)


def _number(text: str, where: str) -> float:
    if not spelling.is_number(text):
        raise InputError(f"{where}: {text[:40]!r} is not a number, as the split's other values are")
    return float(text)


def _ends_in_totals(values: np.ndarray) -> bool:
    """Whether the last of many rows is the sum of the others, as a spreadsheet's footer is."""
    some = values[:, :8]
    if (
        np.count_nonzero(np.nan_to_num(some[:-1]).any(axis=1)) < 10
        or np.count_nonzero(some[-1]) < 2
    ):
        return False
    return np.allclose(some[-1], np.nansum(some[:-1], axis=0, dtype=float), rtol=1e-4, atol=0)


def _rounding(exact: np.ndarray, stored: np.ndarray) -> Moments:
    """Returns moments that hold each column's exact extremes, and then its rounding errors'."""
    np.copyto(exact, np.nan, where=np.isnan(stored))
    tables = exact, np.abs(exact - stored)
    ends = [[end.reduce(t, axis=0, initial=np.nan) for t in tables] for end in (np.fmin, np.fmax)]
    return Moments.of(np.block(ends))
