"""`data.series.events` and `holidays`, as spans of time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from densepack.artifacts.ingest import DateStyle
from densepack.core import spelling
from densepack.core.durations import DAY
from densepack.core.errors import InputError
from densepack.core.names import describe, fold
from densepack.reading.dataset import Dataset, first_table
from densepack.reading.request import Batch, Request
from densepack.reading.times import TimeReader
from densepack.series import time_columns
from densepack.series.axis import Axis
from densepack.series.readings import Key
from densepack.series.survey import identity
from densepack.settings.series import EventFile

MAX_EVENTS = 200_000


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
                spans[identity(tuple(key)), spelling.category_name(kind)].append((start, end))
        return cls(tuple(map(keys.index, own)), {n: np.array(found) for n, found in spans.items()})

    @property
    def kinds(self) -> set[str]:
        """Every kind of event."""
        return {kind for _, kind in self.spans}

    def of(self, key: Key, kind: str) -> np.ndarray:
        """Returns the events of one kind for one series. A blank key in the file means them all."""
        own = identity(tuple(key[place] for place in self.places))
        names = dict.fromkeys([own, ("",) * len(own)])
        return np.concatenate(
            [self.spans.get((name, kind), np.empty((0, 2), int)) for name in names]
        )


def _spans(
    file: EventFile, dataset: Dataset, axis: Axis
) -> Iterator[tuple[Batch, np.ndarray, np.ndarray]]:
    """Dates with no time of day mean whole days, and an end before its start is after midnight."""
    sides, style = (file.start, file.end or file.start), DateStyle(format=file.date_format)
    styles = [time_columns.settled(style, names, dataset.batches()) for names in sides]
    texts = (
        time_columns.joined(s, n, b)
        for b in dataset.batches()
        for s, n in zip(styles, sides, strict=True)
    )
    reader = TimeReader(file.start[0], style, "data.series.events.date_format", axis.zone).settled(
        texts
    )
    for batch in dataset.batches():
        start, end = (
            reader.read(time_columns.joined(own, names, batch), batch.place)
            for own, names in zip(styles, sides, strict=True)
        )
        if (blank := np.isnan(start.clock + end.clock)).any():
            raise InputError(
                f"{batch.place(int(blank.argmax()))}: the event's start or end is blank"
            )
        if not (start.clock % DAY).any() and not (end.clock % DAY).any():
            end.clock += DAY
        if sides[0][0] == sides[1][0]:
            end.clock += DAY * (end.clock < start.clock)
        if (backwards := end.clock < start.clock).any():
            raise InputError(
                f"{batch.place(int(backwards.argmax()))}: the event ends before it starts"
            )
        yield batch, axis.place(start)[0], axis.place(end)[0]


def holidays_of(place: str, first: int, last: int) -> np.ndarray:
    """Returns the `[days, 2]` local starts and ends of the public holidays round two times."""
    import holidays  # It takes a while to load, and few jobs need it.

    country, _, region = place.strip().partition("-")
    regions = holidays.list_supported_countries().get(country := country.upper())
    region = next((name for name in regions or () if fold(name) == fold(region)), region)
    if regions is None or (region and region not in regions):
        known = f"; its regions are {describe(regions, 20)}" if regions else ""
        raise InputError(
            f"data.series.holidays: {place!r} is unknown; write it like DE or US-CA{known}"
        )
    years = np.array([first, last], "M8[ms]").astype("M8[Y]").astype(int) + 1970
    days = holidays.country_holidays(country, region or None, range(years[0], years[1] + 1))
    return np.array(list(days), "M8[ms]").astype(np.int64)[:, None] + [0, DAY]


def covered(spans: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns the share of each period that lies within some spans."""

    def so_far(edges: np.ndarray, times: np.ndarray) -> np.ndarray:
        passed = np.searchsorted(edges := np.sort(edges), times)
        return passed * times - np.pad(edges.cumsum(), (1, 0))[passed]

    before, after = (so_far(spans[:, 0], t) - so_far(spans[:, 1], t) for t in (starts, ends))
    return ((after - before) / np.maximum(ends - starts, 1)).clip(0, 1)


def holding(times: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns which periods hold one of some times."""
    return np.searchsorted(times := np.sort(times), ends) > np.searchsorted(times, starts)
