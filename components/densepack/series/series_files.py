"""Files of readings in time, opened, and with all settled that decides how they are read."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from densepack.artifacts.ingest import DateStyle, IngestRecord
from densepack.artifacts.windows import WindowSpec
from densepack.core import fingerprints
from densepack.core.parallel import SumOver
from densepack.reading.context import Context
from densepack.reading.dataset import Dataset
from densepack.reading.formats.base import Table
from densepack.reading.request import Request
from densepack.reading.times import Times, one_time
from densepack.series import header_times, readings, settling
from densepack.series.axis import Axis
from densepack.series.readings import SeriesReader
from densepack.settings.data import PATH_KEYS, Data

_NOT_FOR_READING = {*PATH_KEYS, "split", "eval_fraction", "window"}


@dataclass(frozen=True)
class SeriesFiles:
    """Only their first lines have been read."""

    dataset: Dataset
    reader: SeriesReader
    context: Context  # The columns beside the readings.
    spec: WindowSpec
    training: IngestRecord | None  # That of the model which the data is for.
    zone_is_given: bool  # Otherwise any zone is the first offset that the times state.
    warnings: list[str]

    @classmethod
    def open(
        cls,
        data: Data,
        paths: Mapping[str, str | Table],
        base: Request,
        context: Context,
        sum_over: SumOver,
        training: IngestRecord | None = None,
    ) -> "SeriesFiles":
        """`training` tells how a model's own data was read. Nothing in it is guessed again."""
        assert data.series
        first = next(iter(paths.values()))
        series = header_times.spelled_out(data.series, first, base, is_trained=bool(training))
        data = data if series is data.series else data.changed(series=series)
        ahead = (*series.time, *series.keys, *series.known_kinds)
        dataset = Dataset(paths, readings.request_for(data, base, context), ahead)
        context = context.settled(dataset)
        reader, spec, warnings = settling.settled(data, dataset, context, training, sum_over)
        return cls(
            dataset=dataset,
            reader=reader,
            context=context,
            spec=spec,
            training=training,
            zone_is_given=bool(series.timezone),
            warnings=warnings,
        )

    @property
    def is_for_training(self) -> bool:
        """Otherwise the data is for a model that has been trained."""
        return not self.training

    @property
    def axis(self) -> Axis:
        """That of the periods."""
        return self.reader.axis

    @property
    def dates(self) -> dict[str, DateStyle]:
        """How each column of times is written."""
        readers = {**self.context.readers, self.spec.time: self.reader.times}
        return {name: reader.style for name, reader in readers.items()}

    def time(self, text: str, setting: str) -> Times:
        """Reads a time that the user typed."""
        return one_time(text, self.reader.times.style, setting)

    def period_from(self, text: str, setting: str) -> int:
        """Returns the first period at or after a time that the user typed."""
        return self.axis.first_period_from(self.time(text, setting))

    def range_keys(self) -> list[str] | None:
        """Returns for each range a hash of all that decides its lines, if they all have one."""
        ranges = self.dataset.fingerprints()
        if ranges is None:
            return None
        reader = self.reader
        settings = reader.data.model_dump_json(exclude=_NOT_FOR_READING)
        settled = repr((reader.axis, reader.awaited, self.dates, self.context.kinds))
        shared = fingerprints.digest(fingerprints.product(), settings, settled)
        return [
            fingerprints.digest(shared, own, str(reader.rows_before.get(number)))
            for number, own in enumerate(ranges)
        ]

    def opening(self) -> dict[str, list[float]]:
        """Returns the first readings of a few of the columns, and their first changes.

        Those tell two files apart that both start with a night of zeros.
        """
        names = self.dataset.ranges[0].convert.request.numbers
        batch = next(self.dataset.batches())
        opening = {}
        for name, cells in zip(names, batch.numbers[:, :4].T, strict=False):
            seen = cells[~np.isnan(cells)]
            opening[name] = np.nan_to_num(cells[:256]).tolist()
            opening[f"{name}, as it changes"] = seen[1:][seen[1:] != seen[:-1]][:64].tolist()
        return opening
