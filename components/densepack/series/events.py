"""`data.series.events` and `holidays`, as spans of time."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densepack.artifacts.ingest import DateStyle
from densepack.core import spelling
from densepack.core.durations import DAY
from densepack.core.errors import InputError
from densepack.core.series_names import Key, compared_parts
from densepack.reading.dataset import Dataset, first_table
from densepack.reading.request import Batch, Request
from densepack.reading.times import TimeReader
from densepack.series import time_columns
from densepack.series.axis import Axis, without_a_zone
from densepack.settings.series import EventFile

MAX_EVENTS = 200_000

_NONE = np.empty((0, 2), np.int64)


@dataclass(frozen=True)
class Events:
    """The events of a file, each as its start and its end on an axis."""

    places: tuple[int, ...]  # Of those parts of the series' key that the file has too.
    spans: dict[tuple[Key, str], np.ndarray]  # `[events, 2]`, by those parts and by the kind.

    @classmethod
    def read(cls, file: EventFile, keys: tuple[str, ...], axis: Axis) -> "Events":
        """Reads the whole file."""
        texts = tuple(dict.fromkeys((*file.start, *file.end, *([file.kind] if file.kind else []))))
        request = Request(texts=texts, format=file.file_format, prefix="data.series.events.")
        heading = first_table(file.path, request)[1].heading
        own = [key for key in keys if heading.find(key)]
        dataset = Dataset({"path": file.path}, replace(request, texts=(*texts, *own)))
        spans, axis, count = defaultdict(list), replace(axis, takes_ends=False), 0
        for batch, starts, ends in _spans(file, dataset, axis):
            if (count := count + len(batch)) > MAX_EVENTS:
                raise InputError(f"{file.path} lists more than {MAX_EVENTS:,} events, the limit")
            kinds = batch.texts[file.kind].to_pylist() if file.kind else [""] * len(batch)
            columns = (batch.texts[name].to_pylist() for name in own)
            for start, end, kind, *key in zip(starts, ends, kinds, *columns, strict=True):
                spans[compared_parts(key), spelling.category_name(kind)].append((start, end))
        return cls(tuple(map(keys.index, own)), {n: np.array(found) for n, found in spans.items()})

    @property
    def kinds(self) -> set[str]:
        """Every kind of event."""
        return {kind for _, kind in self.spans}

    def of(self, key: Key, kind: str) -> np.ndarray:
        """Returns one series' events of one kind. A blank part of the file's key matches any."""
        own, kind = (
            compared_parts([key[place] for place in self.places]),
            spelling.category_name(kind),
        )
        keys = itertools.product(*({part, ""} for part in own))
        return np.concatenate([self.spans.get((key, kind), _NONE) for key in keys])


def _spans(
    file: EventFile, dataset: Dataset, axis: Axis
) -> Iterator[tuple[Batch, np.ndarray, np.ndarray]]:
    """An end with no time of day takes in its day, and one before its start is after midnight."""
    sides, style = (file.start, file.end or file.start), DateStyle(format=file.date_format)
    styles = {names: time_columns.settled(style, names, dataset.batches()) for names in sides}

    def texts(batch: Batch) -> list[pa.Array]:
        return [time_columns.joined(styles[names], names, batch) for names in sides]

    reader = TimeReader(file.start[0], style, "data.series.events.date_format", axis.zone)
    reader = reader.settled(itertools.chain.from_iterable(map(texts, dataset.batches())))
    for batch in dataset.batches():
        starts, ends = texts(batch)
        start, end = reader.read(starts, batch.place), reader.read(ends, batch.place)
        if not axis.zone and not np.isnan([start.offset, end.offset]).all():
            raise without_a_zone(f"the times in {file.path} have")
        has_clock = pc.match_substring(ends, ":").to_numpy(zero_copy_only=False)
        end.clock += DAY * (~has_clock & (end.clock % DAY == 0))
        if sides[0][0] == sides[1][0]:
            end.clock += DAY * (end.clock < start.clock)
        if not (is_sound := start.clock <= end.clock).all():
            where = batch.place(int(is_sound.argmin()))
            raise InputError(
                f"{where}: the event lacks a start or an end, or ends before it starts"
            )
        yield batch, axis.place(start)[0], axis.place(end)[0]


def covered(spans: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns the share of each period that lies within any of some spans."""
    firsts, lasts = np.sort(spans, axis=0).T
    firsts[1:] = np.maximum(firsts[1:], lasts[:-1])  # Now none overlaps the one before it.

    def since(edges: np.ndarray, times: np.ndarray) -> np.ndarray:
        passed = np.searchsorted(edges, times)
        return passed * times - np.pad(edges.cumsum(), (1, 0))[passed]

    before, after = (since(firsts, times) - since(lasts, times) for times in (starts, ends))
    return (after - before) / (ends - starts)


def starting(spans: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns in which periods one of some spans starts."""
    firsts = np.sort(spans[:, 0])
    return np.searchsorted(firsts, ends) > np.searchsorted(firsts, starts)


def ending(spans: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns which periods hold the last millisecond of one of some spans."""
    return starting(np.maximum(spans[:, :1], spans[:, 1:] - 1), starts, ends)
