"""Divides rows between training and evaluation, the same way on every run and every worker."""

import contextlib
import hashlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from densepack.errors import InputError
from densepack.reading import dates, source
from densepack.reading import rows as reading
from densepack.reading.request import Piece
from densepack.reading.rows import Rows, map_distinct
from densepack.recipe import Recipe

_TIMELINE_POINTS = 1 << 17


@dataclass
class Part:
    """The rows of a batch that fall in one split."""

    split: str
    numbers: np.ndarray
    classes: np.ndarray | None


@dataclass(frozen=True)
class Timeline:
    """How many rows there are at each time. Past a bound, neighbouring times are merged."""

    times: np.ndarray
    counts: np.ndarray

    @classmethod
    def merged(cls, timelines: Iterable["Timeline"]) -> "Timeline":
        """Merges any number of timelines, in bounded memory."""
        times: np.ndarray = np.empty(0)
        counts: np.ndarray = np.empty(0)
        for other in timelines:
            times, where = np.unique(np.concatenate([times, other.times]), return_inverse=True)
            counts = np.bincount(where, np.concatenate([counts, other.counts]))
            if len(times) > _TIMELINE_POINTS:
                bins = counts.cumsum() // (counts.sum() / _TIMELINE_POINTS)
                starts = np.unique(bins, return_index=True)[1]
                times, counts = times[starts], np.add.reduceat(counts, starts)
        return cls(times, counts)

    def cutoff(self, eval_fraction: float) -> float:
        """Returns the time from which the newest rows come nearest to that share of all rows."""
        if len(self.times) < 2:
            return np.inf
        later = 1 - self.counts.cumsum()[:-1] / self.counts.sum()
        return float(self.times[1 + np.abs(later - eval_fraction).argmin()])


@dataclass(frozen=True)
class Job:
    """One piece of the data, with all that a worker needs to read and divide it."""

    number: int
    piece: Piece
    recipe: Recipe
    split: str | None  # set where the user gave train and eval files
    date_reader: dates.DateReader | None

    @property
    def needs_cutoff(self) -> bool:
        """Whether the split depends on all the rows, and so takes a first pass over them."""
        return not self.split and self.recipe.data.split.by in ("order", "date")

    def timeline(self) -> Timeline:
        """Reads the piece for its times, if `needs_cutoff`. Faults wait for the second pass."""
        timeline = Timeline.merged([])
        with contextlib.suppress(InputError):
            for _, keys in self._keyed() if self.needs_cutoff else ():
                timeline = Timeline.merged([timeline, Timeline(keys, np.ones(len(keys)))])
        return timeline

    def divided(self, timeline: Timeline) -> Iterator[tuple[Rows, list[Part]]]:
        """Yields each batch with its parts, given the timeline of all the pieces."""
        fraction = self.recipe.data.eval_fraction
        cutoff = timeline.cutoff(fraction) if self.needs_cutoff else 1 - fraction
        for rows, keys in self._keyed():
            held_out = keys >= cutoff
            parts = [
                Part(
                    split,
                    rows.numbers.T.compress(chosen, axis=1).T,  # keeps each column contiguous
                    None if rows.classes is None else rows.classes[chosen],
                )
                for split, chosen in (("train", ~held_out), ("eval", held_out))
                if chosen.any()
            ]
            yield rows, parts

    def _keyed(self) -> Iterator[tuple[Rows, np.ndarray]]:
        """Gives each row a key. Those from the cutoff on are the eval rows."""
        data, position = self.recipe.data, self.number << 32
        for rows in reading.read(self.piece, self.recipe):
            count = len(rows.numbers)
            if self.split:
                keys = np.full(count, float(self.split == "eval"))
            elif self.date_reader:
                keys = self._times(rows, self.date_reader)
            elif data.split.by == "group":
                keys = map_distinct(rows.keys, lambda name: _unit(name.casefold().encode()), float)
            elif data.split.by == "order":
                keys = np.arange(position, position + count, dtype=np.float64)
            else:
                values = np.ascontiguousarray(rows.numbers[:, : len(data.names)]) + np.float32(0)
                keys = np.fromiter((_unit(row.data) for row in values), np.float64, count)
            position += count
            yield rows, keys

    def _times(self, rows: Rows, reader: dates.DateReader) -> np.ndarray:
        try:
            return map_distinct(rows.keys, reader.seconds, float)
        except InputError as error:
            raise InputError(f"{self.piece.path}, {error}") from None


def _unit(content: bytes | memoryview) -> float:
    """Hashes to a number from 0 to 1."""
    return int.from_bytes(hashlib.sha256(content).digest()[:6], "big") / (1 << 48)


def plan(recipe: Recipe) -> list[Job]:
    """Finds the files, decides how each is read, and returns a job for each piece."""
    request = reading.training_request(recipe)
    found = [
        (None if key == "path" else key, piece)
        for key, path in recipe.data.paths.items()
        for piece in source.pieces(path, request)
    ]
    reader = _date_reader([piece for _, piece in found], recipe)
    return [
        Job(number, piece, recipe, split, reader) for number, (split, piece) in enumerate(found)
    ]


def _date_reader(pieces: list[Piece], recipe: Recipe) -> dates.DateReader | None:
    split = recipe.data.split
    if split.by != "date" or not split.column:
        return None
    texts = (
        text
        for piece in pieces
        for batch in piece.batches()
        for text in batch.texts[split.column].unique().to_pylist()
    )
    either = () if split.date_format else itertools.takewhile(dates.has_either_order, texts)
    return dates.DateReader(split.column, split.date_format, dates.day_first(either))
