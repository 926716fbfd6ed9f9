"""The served model as a rival: whether it can be scored on a job's eval rows, and on what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from densepack.artifacts import examples, versions
from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import IngestRecord
from densepack.artifacts.layout import Layout
from densepack.artifacts.windows import WindowSpec
from densepack.core.names import column_of, describe, fold
from densepack.job.requested import Settings
from densepack.series import windows
from densepack.series.covariates import Covariates
from densepack.series.panel import Panel
from densepack.series.stretches import Stretches
from densepack.series.windows import Places
from densepack.settings.data import Data, FeatureKind


@dataclass(frozen=True)
class Served:
    """What a version takes. A version that densepack's Pusher did not make has no record."""

    layout: Layout
    record: IngestRecord | None

    @classmethod
    def read(cls, folder: str) -> "Served":
        """Takes a version's folder. Of a refitted one, the judged model is the rival."""
        record = IngestRecord.find(versions.Version(folder).extras)
        return cls(Layout.read(versions.judged(folder)), record)

    @property
    def window(self) -> WindowSpec | None:
        """Its windows, if it was trained on readings in time."""
        return self.record.window if self.record else None

    def other_job(self, settings: Settings) -> str | None:
        """Says how the settings ask for another prediction than this model makes, if they do."""
        label, data = self.layout.trained_label, settings.data
        was, now = ([*map(fold, names)] for names in (label.names, data.labels))
        if settings.task.label_in_units:  # Then each target stands for itself, in any order.
            was, now = sorted(was), sorted(now)
        if (label.task, was) != (settings.model.task, now):
            return (
                f"it is a {label.task} of {describe(label.names)}, and this is a "
                f"{settings.model.task} of {describe(data.labels)}"
            )
        if label.horizon != data.horizon:
            return f"it forecasts {label.horizon} steps, and this model {data.horizon}"
        if self.record and self.record.data and bool(self.window) != bool(data.series):
            return "only one of the two reads a table"
        step = label.every or (self.window and self.window.every)
        if step and data.series and data.series.every not in (None, step):
            return f"its step is {step}, and this model's is {data.series.every}"
        return None

    def lacking(self, data: Data) -> list[str]:
        """Returns what this model takes that the rows of another `data` section do not hold."""
        found = [*self._lacking_readings(data), *self._lacking_sides(data)]
        if data.horizon and self.layout.history > data.readings.length:
            found.append(f"a history of {self.layout.history}")
        return found

    def needs_own_rows(self, data: Data) -> bool:
        """Whether the ingest has to cut this model's inputs, beside those that `data` declares."""
        listed = data.series.categories if data.series else {}
        own = self.record.data.series if self.record and self.record.data else None
        has_more_values = own and any(
            {*map(fold, own.categories.get(name, ()))} - {*map(fold, values)}
            for name, values in listed.items()
        )
        return bool(self.lacking(data) or has_more_values)

    def columns_beyond(self, data: Data) -> dict[str, FeatureKind]:
        """Returns the columns of the files that the ingest has to read for this model alone."""
        found = self._lacking_sides(data)
        if not self.window:
            return found | dict.fromkeys(self._lacking_readings(data), "number")
        kinds: dict[str, FeatureKind] = dict.fromkeys(self.window.values, "number")
        kinds |= {n: kind for n, kind in self.window.known.items() if n != self.window.time}
        read = {*map(fold, data.series.channels if data.series else ())}
        return found | {name: kind for name, kind in kinds.items() if fold(name) not in read}

    def in_own_form(self, rows: Rows, settings: Settings) -> Rows:
        """Returns a job's eval rows as this model takes them."""
        columns = {fold(name): cells for name, cells in rows.columns.items()}
        sides = {s.column: columns[fold(s.column)] for s in self.layout.inputs}
        if examples.SERVED in rows.columns:
            return Rows(rows.columns[examples.SERVED].reshape(len(rows), -1), sides)
        if not self.layout.history:
            places = {fold(name): place for place, name in enumerate(settings.spec.names)}
            return Rows(rows.values[:, [places[fold(n)] for n in self.layout.pack.names]], sides)
        channels = rows.values.reshape(len(rows), settings.spec.depth, -1).swapaxes(0, 1)
        named = dict(zip(map(fold, _channels(settings.data)), channels, strict=True))
        never = np.zeros_like(channels[0])  # For a known category's value that no longer occurs.
        own = [named.get(fold(name), never) for name in self.layout.channels]
        return Rows(np.hstack([channel[:, -self.layout.history :] for channel in own]), sides)

    def of_table(self, rows: Rows, names: Sequence[str]) -> np.ndarray:
        """Returns this model's readings, out of some rows' own and their other columns."""
        found = {fold(name): cells for name, cells in rows.columns.items()}
        found |= zip(map(fold, names), rows.values.T, strict=True)
        return np.stack([found[fold(name)] for name in self.layout.pack.names], axis=1)

    def _lacking_readings(self, data: Data) -> list[str]:
        if self.window and not self.layout.history:
            values = set(map(fold, _channels(data)))
            return [name for name in self.window.values if fold(name) not in values]
        if not self.layout.history:
            given = set(map(fold, data.readings.names))
            return [name for name in self.layout.pack.names if fold(name) not in given]
        ahead = data.series.known_channels if data.series else ()
        roles = {_role(name, ahead) for name in _channels(data)}
        own_ahead = self.layout.trained_label.ahead
        return [name for name in self.layout.channels if _role(name, own_ahead) not in roles]

    def _lacking_sides(self, data: Data) -> dict[str, FeatureKind]:
        given: dict[str, FeatureKind] = dict.fromkeys(data.ids, "category")
        given |= {data.series.time_feature: "calendar"} if data.series else {}
        given = {fold(name): kind for name, kind in (given | data.side_features).items()}
        return {s.column: s.kind for s in self.layout.inputs if given.get(fold(s.column)) != s.kind}


def _channels(data: Data) -> list[str]:
    return list(data.readings.channels) or [column_of(data.readings.names[0])]


def _role(channel: str, ahead: Sequence[str]) -> tuple[str, bool]:
    """Returns what a channel is made from, and whether it reaches over the horizon."""
    is_ahead = channel in ahead
    return fold(channel.partition("=")[0] if is_ahead else channel), is_ahead


@dataclass(frozen=True)
class ServedWindows:
    """Cuts the served model's windows out of another job's series. It can be sent to a worker."""

    spec: WindowSpec
    values: tuple[str, ...]  # The other job's. Any further ones lie beside them.
    covariates: Covariates | None

    @classmethod
    def of(cls, served: Served, panel: Panel) -> "ServedWindows":
        """Takes a panel that holds `Served.columns_beyond`."""
        assert served.window and served.record and served.record.data
        series = served.record.data.series
        assert series
        covariates = Covariates.of(
            series, panel.axis, served.window, panel.periods, panel.of_lines, served.record
        )
        return cls(served.window, panel.spec.values, covariates)

    def cut(self, stretches: Stretches, places: Places) -> np.ndarray:
        """Returns `[windows, columns]`. A day's origin is its last period."""
        columns = {fold(name): cells for name, cells in stretches.beside.items()}
        columns |= zip(map(fold, self.values), stretches.values.T, strict=True)
        values = np.stack([columns[fold(name)] for name in self.spec.values], axis=1)
        beside = {name: columns[fold(name)] for name in self.spec.known if name != self.spec.time}
        own = replace(stretches, values=values, beside=beside)
        histories = windows.histories(own, self.spec, places, self.covariates)
        return histories.reshape(len(places.origins), -1)
