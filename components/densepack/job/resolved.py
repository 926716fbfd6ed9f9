"""The settings of a job, once its files have settled all that the user left open."""

from collections.abc import Mapping
from typing import Any

from densepack.artifacts.ingest import IngestRecord
from densepack.artifacts.windows import WindowSpec
from densepack.core.errors import InputError
from densepack.core.names import fold
from densepack.job.requested import Settings
from densepack.settings.judging import MAX_SLICES
from densepack.settings.model import DefaultLoss


class Job(Settings):
    """What every step after the ingest works from. Its `data` names each column, and the step."""

    window: WindowSpec | None = None  # None for a table.

    @classmethod
    def resolved(
        cls, given: Settings | Mapping[str, Any] | None, record: IngestRecord | None = None
    ) -> "Job":
        """Completes settings from the record of an ingest. Without one, they stand as they are."""
        settings = Settings.of(given)
        sections = {name: getattr(settings, name) for name in Settings.model_fields}
        if record and record.data:
            sections |= {"data": record.data, "window": record.window}
        elif settings.data.series:
            sections["window"] = WindowSpec.of(settings.data)
        needs_the_mean = settings.has_totals or (record and record.mostly_zero)
        if needs_the_mean and isinstance(settings.model.loss, DefaultLoss):
            sections["model"] = settings.model.changed(loss="mse")
        return cls(**sections)

    @property
    def forecasts_the_mean(self) -> bool:
        """Otherwise a built-in forecast is the median."""
        return bool(self.data.horizon) and self.model.loss == "mse"

    def check_slices(self, distinct: Mapping[str, int]) -> None:
        """Refuses to slice by a column with too many values, given their number in each column."""
        columns = {n: c for n, c in self.slice_columns.items() if fold(n) == fold(c)}
        columns |= {n: c for n in self.evaluation.slices for c in self.channels_named(n)}
        for name, column in columns.items():
            if distinct.get(column, 0) > MAX_SLICES:
                raise InputError(
                    f"evaluation.slices: {name} has more than {MAX_SLICES:,} values, the limit"
                )
