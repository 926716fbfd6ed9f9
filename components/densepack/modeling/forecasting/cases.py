"""The way from windows to cases."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf

from densepack.artifacts.layout import Layout
from densepack.artifacts.windows import WindowSpec
from densepack.core.durations import DAY
from densepack.modeling import inputs
from densepack.modeling.dataset import TrainingData
from densepack.modeling.forecasting.base import Cases, Problem
from densepack.modeling.forecasting.covariates import KnownScale, OutlierClip
from densepack.modeling.forecasting.histories import Histories
from densepack.modeling.forecasting.scales import SAMPLED_LAGS, Scales
from densepack.modeling.forecasting.series_codes import (
    UNKNOWN,
    key_slots,
    series_codes,
    slots_of_totals,
)
from densepack.packing import calendar, preprocessing
from densepack.packing.scaling import HALF, fitted_scaling
from densepack.series.covariates import MAX_VALUES
from densepack.series.windows import seasonal_steps
from densepack.settings.model import Model
from densepack.settings.series import MOST_SMOOTHED

_EXACT_LAGS, _POOLED_LAGS = 2048, 256  # Older readings of a longer history are taken as means.
_CONTEXT_LAGS = 256  # Of all the values together.
_KNOWN_LAGS = 24  # Of each known covariate, before the horizon.
_SHORT = 200  # A series is short if its origins span fewer steps.
_LEAST_SPREAD = 0.25  # Of a window of a short series, as a share of the whole series' spread.
_HIDDEN_EVERY = 11  # A prime that divides no season, so that hidden windows fall at all times.
_MOST_CELLS = 1 << 26  # Of the cases that are held in memory.
_CHUNK_CELLS = 1 << 21
_ABSURD = 1000  # No case with a reading that lies so many spreads away is learned from.


class Measured(NamedTuple):
    """Some cases, with the `[cases, 1]` last readings and spreads that they are measured by."""

    cases: Cases
    last: tf.Tensor
    spread: tf.Tensor


class CaseMaker:
    """Making one measures the series of some training rows."""

    def __init__(
        self, spec: WindowSpec, layout: Layout, data: TrainingData, is_short: bool | None = None
    ) -> None:
        """A model that is continued or refitted needs its cases as before, and sets `is_short`."""
        self.spec = spec
        self.keys = key_slots(spec, layout)
        self._slots_of_totals = slots_of_totals(self.keys, layout)
        self._pack = layout.pack
        # Values are taken in the order of their names, so that the declared order has no effect.
        self._value_order = np.argsort(spec.values)
        self.target_order = np.argsort(spec.targets)
        self._targets = np.take(spec.target_channels, self.target_order).tolist()
        self._scaling = [part / np.float32(HALF) for part in fitted_scaling(layout)]
        # A static column is a covariate too, unless it has so many values that it names a series.
        static = set(map(preprocessing.side_key, spec.attributes))
        names = {key for key, slots in self.keys.items() if key not in static or slots > MAX_VALUES}
        covariates = [side for side in layout.features if side.key not in names]
        self._covariates = inputs.SideVector(covariates) if covariates else None
        some = data.sample(int(np.clip(_CHUNK_CELLS // len(layout.columns), 64, 4096)))[0]
        self._known = KnownScale.of(spec, layout, self._latest_known(some).numpy())
        self._side_clip = (
            OutlierClip.of(self._covariates(some).numpy()) if self._covariates else None
        )
        self.seasons = {s: n for s, n in spec.frequency.seasons.items() if n <= spec.min_history}
        self.lags = self._shortened(tf.zeros([1, 1, spec.min_history])).shape[2]
        self._reach = min(spec.history, MOST_SMOOTHED)
        self._rows = data.rows

        ages = np.linspace(0, spec.min_history - 1, SAMPLED_LAGS).round().astype(int)
        places = spec.history - spec.min_history + np.unique(ages)
        sampled = data.batches(max(1, _CHUNK_CELLS // len(layout.columns))).map(
            lambda given, *_: (
                series_codes(given, self.keys),
                tf.gather(self._history(given)[0], places, axis=2),
            )
        )
        codes, sample = map(np.concatenate, zip(*sampled.as_numpy_iterator(), strict=True))
        origins = pd.Series(data.split_keys).groupby(codes)
        spans = origins.max() - origins.min()
        self._is_short = bool(spans.median() < _SHORT) if is_short is None else is_short
        if len(self.keys) < len(spec.keys):  # Then one code stands for several series.
            codes[:] = UNKNOWN
        elif spec.keys and not self._is_short:  # A few windows would mismeasure a series.
            codes[np.isin(codes, spans.index[spans < min(_SHORT, spans.max())])] = UNKNOWN
        self.scales = Scales.of(codes, sample, self._scaling[3][: len(spec.values), 0])
        self._shown = np.ones(calendar.WIDTH, bool)
        self.hide([])
        one_window = tf.nest.map_structure(tf.constant, data.sample(1)[0])
        self.width = self.measured(one_window, self.histories(one_window)).cases.features.shape[1]

    def problem(self, model: Model, log_dir: str) -> Problem:
        """Returns what the forecasters need to know of the cases."""
        spec, widths = self.spec, self._covariates.widths if self._covariates else {}
        sides = np.arange(self.width - sum(widths.values()), self.width)
        starts = dict(zip(widths, np.cumsum([0, *widths.values()]), strict=False))
        time = starts.get(preprocessing.side_key(spec.time))
        parts = {} if time is None else calendar.PARTS
        each = min(spec.min_history, spec.horizon + _KNOWN_LAGS) + 1
        known = np.arange(-each * len(spec.ahead), 0).reshape(-1, each) + self.width - len(sides)
        return Problem(
            model=model,
            horizon=spec.horizon,
            lags=self.lags,
            reach=self._reach,
            cases=self._rows * len(spec.targets),
            series=len(self.scales.codes),
            targets=len(spec.targets),
            seasons=self.seasons,
            cycles=tuple(spec.frequency.seasons.values()),
            is_short=self._is_short,
            steps_a_day=DAY / spec.frequency.step,
            known=known[:, :-1],
            sides=sides,
            clock=sides[:0] if time is None else sides[time + calendar.CLOCK],
            calendar={name: sides[time + own] for name, own in parts.items()},
            log_dir=log_dir,
        )

    def hide(self, parts: Iterable[str]) -> None:
        """Makes some parts of the calendar 0 in all later cases."""
        for part in parts:
            self._shown[calendar.PARTS[part]] = False
        self._labelled = tf.function(self.with_actual, reduce_retracing=True)

    def cases(self, data: TrainingData, hide_before: float = -np.inf) -> tuple[Cases, np.ndarray]:
        """Returns as many cases as memory allows, in order of time, and their origins.

        Some windows before an origin have their series hidden, so that new series are learned too.
        """
        targets = len(self.spec.targets)
        cells = targets * (self.width + self._reach + self.spec.horizon * (1 + len(self.seasons)))
        data, done, found = data.at_most(max(100, _MOST_CELLS // cells)), 0, list[np.ndarray]()
        hidden = self._to_hide(data.split_keys) & (data.split_keys < hide_before)
        for given, labels, _ in data.batches(max(1, _CHUNK_CELLS // cells)):
            own = hidden[done // targets :][: len(labels)]
            parts = [part.numpy() for part in self._labelled(given, labels, own)]
            found = found or [np.empty((data.rows * targets, *p.shape[1:]), p.dtype) for p in parts]
            for whole, part in zip(found, parts, strict=True):
                whole[done : done + len(part)] = part
            done += len(parts[0])
        origins = data.split_keys.repeat(targets)
        order = np.lexsort((self.scales.ranks[found.pop()], origins))
        for place in range(len(found)):
            found[place] = found[place][order]
        return Cases(*found), origins[order]

    def histories(self, given: inputs.Tensors) -> Histories:
        """Returns the windows' readings. Another `preprocessing_fn` may not give their lengths."""
        readings = self._history(given)[0]
        series = self.scales.series(series_codes(given, self.keys))
        whole = Histories(readings, series, tf.fill(tf.shape(readings)[:2], self.spec.history))
        if preprocessing.LENGTHS not in given:
            return whole
        lengths = given[preprocessing.LENGTHS][:, : len(self.spec.values)]
        return whole.shortened(tf.cast(lengths, tf.int32))

    def targets(self, labels: tf.Tensor, series: tf.Tensor) -> tf.Tensor:
        """Returns `[cases, horizon]` readings, with NaN for a gap and for an outlier."""
        labels = tf.reshape(labels, [-1, len(self.spec.targets), self.spec.horizon])
        labels = tf.gather(labels, self.target_order, axis=1)
        is_outlier = self.scales.are_outliers(labels, series, self._targets)
        return tf.reshape(tf.where(is_outlier, np.nan, labels), [-1, self.spec.horizon])

    def of_targets(self, tensor: tf.Tensor) -> tf.Tensor:
        """Turns `[windows, values, ...]` into `[cases, ...]`."""
        tensor = tf.gather(tensor, self._targets, axis=1)
        return tf.reshape(tensor, [-1, *tensor.shape[2:]])

    def for_each_target(self, tensor: tf.Tensor) -> tf.Tensor:
        """Turns `[windows, ...]` into `[cases, ...]`."""
        targets = len(self.spec.targets)
        return tf.repeat(tensor, targets, axis=0) if targets > 1 else tensor

    def _to_hide(self, origins: np.ndarray) -> np.ndarray:
        """Goes by origin, so that the series' names and their order have no part in it."""
        if not self.spec.keys:
            return np.zeros(len(origins), bool)
        return np.unique(origins, return_inverse=True)[1] % _HIDDEN_EVERY == 0

    def with_actual(
        self, given: inputs.Tensors, labels: tf.Tensor, hidden: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """Returns the fields of the cases, and after them each one's series, hidden or not."""
        histories = self.histories(given)
        cases, last, spread = self.measured(given, histories.hidden(hidden))
        actual = (self.targets(labels, histories.series) - last) / spread
        sane = tf.reduce_max(tf.abs(cases.features), axis=1, keepdims=True) < _ABSURD
        actual = tf.where(sane & (tf.abs(actual) < _ABSURD), actual, np.nan)
        features, history = (tf.where(sane, part, 0.0) for part in (cases.features, cases.history))
        cases = cases._replace(features=features, history=history, actual=actual)
        return *cases, self.for_each_target(histories.series)

    def measured(self, given: inputs.Tensors, histories: Histories) -> Measured:
        """Returns the cases of some windows, whose readings are those of `histories`."""
        pack, targets = self._pack, len(self.spec.targets)
        own, for_each_target = self.of_targets, self.for_each_target
        series = histories.series
        depth = len(self.spec.values)
        whole = self.scales.cleaned(histories.readings, series)
        history = whole[:, :, -self.spec.min_history :]
        last = history[:, :, -1:]
        center, spread = self.scales.of_windows(history, series)
        if self._is_short:  # The mean of a short series would give away its windows' future.
            center, own_spread = self.scales.of_windows(history, series := 0 * series)
            spread = tf.maximum(own_spread, _LEAST_SPREAD * spread)
        unit = tf.where(spread > 0, spread, np.inf)
        changes, level = (history - last) / unit, (last - center) / unit

        target = tf.range(tf.size(series) * targets) % targets
        parts = [own(self._shortened(changes)), own(level), tf.one_hot(target, targets)]
        if pack.mask:
            mask = self._values_first(given[pack.mask_key])[:, :, -self.spec.min_history :]
            parts.append(own(self._shortened(mask)))
        if depth > 1:
            lags = min(24, max(1, _CONTEXT_LAGS // depth))
            recent = tf.concat([changes[:, :, -lags - 1 : -1], level], axis=2)
            recent = tf.gather(recent, self._value_order, axis=1)
            parts.append(for_each_target(tf.reshape(recent, [-1, depth * recent.shape[2]])))
        if self.spec.ahead:
            parts.append(for_each_target(self._ahead(self._latest_known(given))))
        if self._covariates:
            parts.append(for_each_target(self._sides(given, histories.series)))
        newest = self.spec.min_history - 1
        steps = [newest + seasonal_steps(n, self.spec.horizon) for n in self.seasons.values()]
        seasonal = tf.gather(
            own(changes), np.array(steps, np.int32).reshape(-1, self.spec.horizon).T, axis=1
        )
        is_read = tf.range(self._reach, 0, -1) <= own(histories.lengths)[:, None]
        readings = tf.where(is_read, own(whole[:, :, -self._reach :] / unit), np.nan)
        is_total = tf.zeros_like(series, tf.bool)
        for key, slot in self._slots_of_totals.items():
            is_total |= given[key][:, 0] == slot
        cases = Cases(
            features=tf.concat(parts, axis=1),
            series=for_each_target(series),
            target=target,
            seasonal=seasonal,
            history=readings,
            is_total=for_each_target(is_total),
        )
        return Measured(cases, own(last), own(spread))

    def _sides(self, given: inputs.Tensors, series: tf.Tensor) -> tf.Tensor:
        """When the known series peak says little of a new one, so that one is not told the time."""
        assert self._covariates and self._side_clip
        time = preprocessing.side_key(self.spec.time)
        if time in given:
            is_told = (series[:, None] > 0) | (not self.scales.codes.size)
            given = given | {time: tf.where(is_told & self._shown, given[time], 0.0)}
        return self._side_clip(self._covariates(given))

    def _ahead(self, known: tf.Tensor) -> tf.Tensor:
        """Returns each covariate over the horizon and just before it, and its mean until then."""
        horizon, known = self.spec.horizon, self._known(known)
        past = known[:, :, : max(1, self.spec.min_history - horizon)]
        parts = [known[:, :, -horizon - _KNOWN_LAGS :], tf.reduce_mean(past, axis=2, keepdims=True)]
        joined = tf.concat(parts, axis=2)
        return tf.reshape(joined, [-1, joined.shape[1] * joined.shape[2]])

    def _history(self, given: inputs.Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the filled values and known covariates in their units: `[windows, n, history]`.

        Where a window has no reading of a value, the packing gives it the mean of all the series.
        That would let other series move this one's forecast, so it is a gap again here.
        """
        history = self._values_first(given[self._pack.key])
        origin, center, spread, _ = self._scaling
        if self._pack.scale != "none":
            history = history * np.where(np.isfinite(spread), spread, 0) + center + origin
        if preprocessing.LENGTHS in given and isinstance(self._pack.fill, str):
            history = tf.where(given[preprocessing.LENGTHS][:, :, None] > 0, history, np.nan)
        return history[:, : len(self.spec.values)], history[:, len(self.spec.values) :]

    def whole_known(self, given: inputs.Tensors) -> tf.Tensor:
        """Returns the known covariates, scaled. They end where the horizon does."""
        return self._known(self._history(given)[1])

    def _latest_known(self, given: inputs.Tensors) -> tf.Tensor:
        return self._history(given)[1][:, :, -self.spec.min_history :]

    def _values_first(self, packed: tf.Tensor) -> tf.Tensor:
        return tf.transpose(
            tf.reshape(packed, [-1, self._pack.length, self._pack.depth]), [0, 2, 1]
        )

    def _shortened(self, rows: tf.Tensor) -> tf.Tensor:
        old = self.spec.min_history - _EXACT_LAGS
        if old <= _POOLED_LAGS:
            return rows
        width = old // _POOLED_LAGS
        pooled = rows[:, :, old - width * _POOLED_LAGS : old]
        pooled = tf.reshape(pooled, [-1, rows.shape[1], _POOLED_LAGS, width])
        return tf.concat([tf.reduce_mean(pooled, axis=3), rows[:, :, old:]], axis=2)
