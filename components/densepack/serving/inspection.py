"""Finds every episode in which a series is broken, by what its model's training data showed."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from densepack.artifacts.examples import Rows
from densepack.artifacts.health import Episode
from densepack.framings.base import Counts, Cutter
from densepack.ingest import advice
from densepack.series import health
from densepack.series.source import SeriesSource
from densepack.series.stretches import Stretch
from densepack.serving.prediction import PushedModel


class Broken(NamedTuple):
    """An episode, after the numbers of its series and of its value."""

    series: int
    value: int
    episode: Episode


class Inspection:
    """Examines the series as they are read, by `rows` or by `examine`, from a first period on."""

    def __init__(self, model: PushedModel, source: SeriesSource, first: int | None = None) -> None:
        known = model.record.health if model.record else None
        self.examiner = replace(health.Examiner.of(source, first, known), most=sys.maxsize)
        self._source, self._counts, self._checkup = source, Counts(), health.Checkup()

    def rows(self, cutter: Cutter) -> Iterator[Rows]:
        """Yields all that a cutter cuts."""
        with self._source.naming_conflicts():
            for tile in self._source.tiles(cutter.reach):
                found = cutter.rows(tile, self.examiner, self._counts, self._checkup)
                yield from Rows.gathered(found)

    def examine(self, stretch: Stretch, own: range) -> list[Episode]:
        """Returns a stretch's episodes that end in a tile's own periods."""
        self.examiner.examine(stretch, own, found := Counts(), self._checkup)
        self._counts.update(found)
        return health.in_order(found)

    def on_odd_readings(self) -> list[str]:
        """Returns warnings on wild readings, and on markers of gaps."""
        return advice.on_odd_readings(self._counts)

    def broken(self) -> list[Broken]:
        """Returns the episodes, the longest first, once all the tiles have been read."""
        owners = {
            name: (series, value)
            for series, extent in enumerate(self._source.extents)
            for value, name in enumerate(self.examiner.names(extent))
        }
        episodes = self.examiner.health(self._checkup, self._counts).episodes
        return [Broken(*owners[episode.series], episode) for episode in episodes]
