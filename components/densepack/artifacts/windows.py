"""What a window of a series is, and how a batch of windows lies in the Examples artifact."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from densepack.artifacts.examples import PRIVATE, Rows
from densepack.core import frequencies
from densepack.core.frequencies.base import Frequency
from densepack.core.names import expand
from densepack.settings.data import Data, FeatureKind
from densepack.settings.series import Window


class WindowSpec(BaseModel):
    """A model's windows. With `window: day` the history is the day, and there is no horizon."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    every: str
    phase: int | None  # That of the frequency. Earlier releases did not store it.
    timezone: str | None
    stamp: str = "start"
    aggregates: bool = False
    follows_the_clock: bool = False  # Whether earlier readings move when the clocks change.
    history: int
    # The newest part of the history, without which a window is not whole.
    min_history: int = Field(default_factory=lambda fields: fields["history"])
    horizon: int
    time: str
    keys: tuple[str, ...]
    attributes: tuple[str, ...] = ()  # Those of the keys that only describe a series.
    values: tuple[str, ...]
    targets: tuple[str, ...]  # Those of the values that are forecast.
    # The covariates: known up to the origin, known for any time, and fixed for each series.
    past: dict[str, FeatureKind]
    known: dict[str, FeatureKind]
    static: dict[str, FeatureKind]
    # The channels of the known covariates other than the time. They follow the values' own, and
    # are as long, but they end where the horizon does.
    ahead: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, data: Data, phase: int | None = None, follows_the_clock: bool = False
    ) -> "WindowSpec":
        """Returns the windows that settings declare."""
        series, features = data.series, data.side_features.items()
        assert series
        history = data.readings.length
        return cls(
            every=series.every or "1d",  # Only a stock Trainer can be left without the step.
            phase=phase,
            timezone=series.timezone,
            stamp=series.stamp,
            aggregates=bool(series.aggregate),
            follows_the_clock=follows_the_clock,
            history=history,
            min_history=data.window.whole if isinstance(data.window, Window) else history,
            horizon=data.horizon,
            time=series.time_feature,
            keys=series.keys,
            attributes=expand(series.static),
            values=series.channels,
            targets=data.labels if data.horizon else (),
            past={n: kind for n, kind in features if n not in (*series.keys, series.time_feature)},
            known={n: kind for n, kind in features if n == series.time_feature}
            | series.known_kinds,
            ahead=series.known_channels,
            static={n: kind for n, kind in features if n in series.keys},
        )

    @property
    def frequency(self) -> Frequency:
        """The grid that the readings lie on."""
        return frequencies.named(self.every, self.phase or 0)

    @property
    def depth(self) -> int:
        """How many channels a window has."""
        return len(self.values) + len(self.ahead)

    @property
    def target_channels(self) -> list[int]:
        """Where each target lies among the values."""
        return list(map(self.values.index, self.targets))

    def is_short(self, length: int) -> bool:
        """Whether a series of so many periods has no room for a window, and so is padded."""
        return length < self.min_history + self.horizon

    def known_ahead(self, values: np.ndarray, channels: Sequence[str]) -> np.ndarray:
        """Returns some known covariates as `[windows, channels, horizon]`, out of stored rows."""
        places = [len(self.values) + self.ahead.index(channel) for channel in channels]
        return values.reshape(len(values), self.depth, -1)[:, :, -self.horizon :][:, places]

    @property
    def known_numbers(self) -> list[str]:
        """The known covariates that are columns of numbers."""
        return [name for name in self.ahead if self.known.get(name) == "number"]


@dataclass(frozen=True)
class Windows:
    """A batch of a forecast's windows. Readings are float32, with NaN for a gap."""

    history: np.ndarray  # [windows, channels, steps]. The values end at the origin.
    targets: np.ndarray  # [windows, horizon, targets]
    # By season, the latest readings that are whole seasons before the targets, in their shape.
    seasonal: dict[str, np.ndarray] = field(default_factory=dict)
    past: dict[str, np.ndarray] = field(default_factory=dict)  # [windows]: each one's latest value.

    def as_rows(self, spec: WindowSpec) -> Rows:
        """Returns the stored form."""
        columns = dict(self.past)
        for season, readings in [(None, self.targets), *self.seasonal.items()]:
            for place, name in enumerate(spec.targets):
                columns[feature(name, season)] = readings[:, :, place]
        return Rows(self.history.reshape(len(self.history), -1), columns)

    @classmethod
    def of_rows(
        cls, rows: Rows, values: int, targets: Sequence[str], seasons: Iterable[str] = ()
    ) -> "Windows":
        """Undoes `as_rows` for the readings, with those of the seasons that were stored."""

        def stacked(season: str | None) -> np.ndarray:
            columns = [rows.columns[feature(name, season)] for name in targets]
            return np.stack([cells.reshape(len(rows), -1) for cells in columns], axis=2)

        history = rows.values.reshape(len(rows), values, -1)
        stored = (season for season in seasons if feature(targets[0], season) in rows.columns)
        return cls(history, stacked(None), {season: stacked(season) for season in stored})


def feature(target: str, season: str | None = None) -> str:
    """Returns the feature that holds a target's next readings, or those a season before them."""
    return f"{PRIVATE}{season}_{target}" if season else f"{target}_next"
