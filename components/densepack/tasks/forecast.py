"""`task: forecast`. The network gives `[horizon, values]` readings in their own units.

With quantiles there is a last axis, which holds the prediction and then each quantile.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from densepack.artifacts import examples, windows
from densepack.artifacts.layout import Layout, moments_of
from densepack.artifacts.scores import Scores
from densepack.artifacts.windows import Windows
from densepack.core import frequencies
from densepack.core.deferred import tf
from densepack.core.errors import InputError
from densepack.core.names import fold
from densepack.settings.data import Data
from densepack.settings.model import Model, is_own_code
from densepack.settings.packing import Packing
from densepack.tasks import losses
from densepack.tasks.base import (
    Columns,
    Loss,
    Outputs,
    Plots,
    Sums,
    Tables,
    Task,
    named,
    observed_mean,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


NO_HISTORY = "a window has no reading in its history, so there is nothing to forecast from"
_MOST_FORECASTS_DRAWN = 12


class Forecast(Task):
    """Predicts the readings that follow a window of a series."""

    architectures = ("auto", "linear", "mlp")
    losses = ("mae", "mse")
    metrics = ("mae", "rmse", "mse", "skill", "series_skill", "coverage")
    lower_is_better = ("mae", "rmse", "mse")
    error_name = "absolute error"
    hidden = (128, 128)
    options = ("quantiles", "bounds")
    looks_ahead = True
    label_in_units = True

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.lines_per_row = self.label.horizon
        self.shape = (self.label.horizon, len(self.label.names))
        targets = moments_of(self.label.targets)
        self._mean, self._unit = targets.mean, float(np.sqrt(np.mean(targets.std**2))) or 1.0

    @classmethod
    def defaults(cls, sections: Mapping[str, Any]) -> dict[str, Any]:
        """The forecaster scales each series itself, so it takes the readings in their own units."""
        pack = {"fill": "linear", "scale": "none", "per": "channel"}
        gate = sections.get("gate")
        by_skill = isinstance(gate, Mapping) and "skill" in map(fold, map(str, gate))
        return {"pack": pack, "gate": {"skill" if by_skill else "series_skill": {"min": 0}}}

    @classmethod
    def check(cls, data: Data, pack: Packing, model: Model) -> None:
        if not data.horizon:
            raise InputError("a forecast needs data.series and data.window: {history, horizon}")
        if pack.per == "row":
            raise InputError("pack.per: row would hide the level that a forecast starts from")
        if is_own_code(model.loss) and not is_own_code(model.architecture):
            raise InputError("a forecast takes a loss of your own only with a model of your own")
        if model.quantiles and is_own_code(model.architecture):
            raise InputError("quantiles need one of the built-in architectures")

    @classmethod
    def label_features(cls, data: Data) -> tuple[str, ...]:
        return tuple(map(windows.feature, data.labels))

    def loss(self, model: Model) -> Loss:
        loss = getattr(losses, model.loss)
        return lambda y_true, outputs: loss(
            y_true / self._unit,
            tf.reshape(tf.transpose(outputs, [0, 2, 1]), tf.shape(y_true)) / self._unit,
        )

    def for_custom_loss(self, y_true: tf.Tensor, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        y_true = tf.transpose(tf.reshape(y_true, [-1, *self.shape[::-1]]), [0, 2, 1])
        gaps = tf.math.is_nan(y_true)
        return tf.where(gaps, 0.0, y_true), tf.where(gaps, 0.0, outputs)

    def serve(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = losses.finite(outputs if self.label.names[1:] else outputs[:, :, 0])
        low, high = self.label.bounds or (None, None)
        outputs = outputs if low is None else tf.maximum(outputs, low)
        outputs = outputs if high is None else tf.minimum(outputs, high)
        if not self.label.quantiles:
            return {"prediction": outputs}
        return {"prediction": outputs[..., 0], "quantiles": outputs[..., 1:]}

    def columns(self, outputs: Outputs) -> Columns:
        found = named("prediction", self.label.names, outputs["prediction"])
        for index, share in enumerate(self.label.quantiles):
            found |= named(_column(share), self.label.names, outputs["quantiles"][..., index])
        return found

    def outputs_in(self, lines: pd.DataFrame) -> Outputs:
        """Undoes `columns`, for the lines of whole windows in order."""

        def stacked(prefix: str) -> np.ndarray:
            names = list(named(prefix, self.label.names, np.empty(0)))
            return lines[names].to_numpy().reshape(-1, *self.shape)

        quantiles = [stacked(_column(share)) for share in self.label.quantiles]
        found = {"prediction": stacked("prediction")}
        return found | ({"quantiles": np.stack(quantiles, axis=3)} if quantiles else {})

    def truth(self, rows: examples.Rows) -> np.ndarray:
        """The form is `[rows, horizon, values]`."""
        return self._windows(rows).targets.astype(np.float64)

    def _windows(self, rows: examples.Rows, seasons: Iterable[str] = ()) -> Windows:
        return Windows.of_rows(rows, self.layout.pack.depth, self.label.names, seasons)

    def naive(self, rows: examples.Rows) -> dict[str, Outputs]:
        """A seasonal one gives the last reading wherever the earlier reading is absent."""
        found = self._windows(rows, frequencies.named(self.label.every or "1d").seasons)
        history = found.history[:, self.layout.targets]
        newest = history.shape[2] - 1 - np.isnan(history[:, :, ::-1]).argmin(axis=2)
        last = np.take_along_axis(history, newest[:, :, None], axis=2)[:, None, :, 0]
        last = np.where(np.isnan(last), self._mean, last).repeat(self.label.horizon, axis=1)
        return {naive_name(None): {"prediction": last}} | {
            naive_name(season): {"prediction": np.where(np.isnan(earlier), last, earlier)}
            for season, earlier in found.seasonal.items()
        }

    def sums(self, truth: np.ndarray, outputs: Outputs) -> Sums:
        observed = ~np.isnan(truth)
        error = np.where(observed, outputs["prediction"].reshape(truth.shape) - truth, 0)
        found: Sums = {"by_step": np.stack([observed, np.abs(error), error**2]).sum(axis=(1, 3))}
        if "quantiles" in outputs and self.label.quantiles[1:]:
            low, high = (outputs["quantiles"][..., end].reshape(truth.shape) for end in (0, -1))
            found["covered"] = ((low <= truth) & (truth <= high)).sum()
        return found

    def finish(self, total: Sums) -> tuple[dict[str, float], Tables]:
        count, absolute, squared = total["by_step"]
        mse = squared.sum() / count.sum()
        metrics = {"mae": absolute.sum() / count.sum(), "rmse": np.sqrt(mse), "mse": mse}
        if "covered" in total:
            metrics["coverage"] = total["covered"] / count.sum()
        return metrics, {"error_by_step": (absolute / count)[None]}

    def sums_by_series(self, series: np.ndarray, truth: np.ndarray, outputs: Outputs) -> Sums:
        errors = outputs["prediction"].reshape(truth.shape) - truth
        numbers, where = np.unique(series, return_inverse=True)
        found = np.zeros((len(numbers), truth.shape[2], 2))
        np.add.at(found, where, np.nansum(np.abs(np.stack([errors, truth], axis=3)), axis=1))
        return dict(zip(numbers.tolist(), found, strict=True))

    def against(self, own: Sums, naive: list[Sums]) -> dict[str, float]:
        """Each skill is against the baseline that is hardest to beat by that measure."""
        series = [key for key in own if isinstance(key, int)]
        model, *rivals = (np.concatenate([sums[n] for n in series]) for sums in (own, *naive))
        pooled = min(float(_skill(model.sum(axis=0), rival.sum(axis=0))) for rival in rivals)
        # Where a baseline is exact, as it is for a dead sensor, there is no skill to be had.
        each = [_skill(model, rival)[rival[:, 0] > 0] for rival in rivals]
        typical = min(float(np.median(skills)) if skills.size else pooled for skills in each)
        return {"skill": pooled, "series_skill": typical}

    def errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        return observed_mean(np.abs(outputs["prediction"].reshape(truth.shape) - truth)).ravel()

    def actual_columns(self, truth: np.ndarray, outputs: Outputs) -> Columns:
        return named("actual", self.label.names, truth.astype(np.float32))

    def plots(self, scores: Scores, predictions: pd.DataFrame) -> Plots:
        keys = list(predictions.columns[: predictions.columns.get_loc("origin")])
        series = predictions[keys[0]] if keys else np.full(len(predictions), "")
        for key in keys[1:]:
            series = series + ", " + predictions[key]
        lines = predictions.assign(series=series)
        ranked = lines.groupby("series")["error"].mean().dropna().sort_values().index
        shown = {"a typical series": ranked[len(ranked) // 2], "the worst series": ranked[-1]}
        found: Plots = {
            f"Forecast against actual{f' for {kind}: {name}' if ranked.size > 1 else ''}": (
                functools.partial(self._draw_forecasts, lines[lines["series"] == name])
            )
            for kind, name in shown.items()
        }
        found["Error by step ahead"] = functools.partial(self._draw_steps, scores)
        times = lines["time"].astype("category")  # So each distinct one is taken apart once.
        dates, hours = (
            self._dates(times),
            times.map(lambda time: f"{time[11:13]}:00").astype(object),
        )
        for title, groups in ("date", dates), ("time of day", hours), ("series", lines["series"]):
            means = lines.groupby(groups)[["error", "naive_error"]].mean().dropna()
            if len(means) > 1:
                means = means.sort_values("error", ascending=False) if title == "series" else means
                found[f"Error by {title}"] = functools.partial(_draw_means, means, scores)
        if self.label.quantiles[1:] and dates.nunique() > 1:
            found["Coverage by date"] = functools.partial(self._draw_coverage, lines, dates)
        return found

    @property
    def _has_dates(self) -> bool:
        return frequencies.named(self.label.every or "1d").has_dates

    @property
    def _suffix(self) -> str:
        """That of the first predicted value's columns."""
        return f"_{self.label.names[0]}" if self.label.names[1:] else ""

    def _dates(self, times: pd.Series) -> pd.Series:
        return times.str[:10] if self._has_dates else times.astype("int64")

    def _draw_coverage(self, lines: pd.DataFrame, dates: pd.Series, axes: Axes) -> None:
        shares, actual = self.label.quantiles, lines[f"actual{self._suffix}"]
        low, high = (lines[f"{_column(shares[end])}{self._suffix}"] for end in (0, -1))
        covered = actual.between(low, high)[actual.notna()].groupby(dates).mean()
        axes.plot(100 * covered.to_numpy(), marker=".", label="within the interval")
        axes.axhline(100 * (shares[-1] - shares[0]), color="gray", ls="--", label="as asked")
        _name_ticks(covered.index, axes)
        axes.set(ylabel="% of readings", ylim=(0, 102))
        axes.legend()

    def _draw_forecasts(self, lines: pd.DataFrame, axes: Axes) -> None:
        """Draws the latest forecasts that do not overlap, for the first predicted value."""
        suffix, kind = self._suffix, "M8[ms]" if self._has_dates else "int64"
        lines = lines.assign(at=lines["time"].str[:19].astype(kind)).sort_values("at")
        chosen: list[pd.DataFrame] = []
        for _, window in reversed(list(lines.groupby("origin", sort=False))):
            if not chosen or window["at"].max() < chosen[-1]["at"].min():
                chosen.append(window)
            if len(chosen) == max(_MOST_FORECASTS_DRAWN, 100 // self.label.horizon):
                break
        actual = lines[lines["at"] >= chosen[-1]["at"].min()].drop_duplicates("at")
        axes.plot(actual["at"], actual[f"actual{suffix}"], color="black", lw=0.9, label="actual")
        interval = [f"{_column(share)}{suffix}" for share in self.label.quantiles]
        for number, window in enumerate(chosen):
            label = None if number else "forecast"
            axes.plot(window["at"], window[f"prediction{suffix}"], "C0.-", ms=3, label=label)
            if interval[1:]:
                edges = (window[name].to_numpy() for name in ("at", interval[0], interval[-1]))
                axes.fill_between(*edges, color="C0", alpha=0.2, lw=0)
        axes.set_ylabel(self.label.names[0][:30])
        axes.legend()

    def _draw_steps(self, scores: Scores, axes: Axes) -> None:
        for name, errors in scores.error_by_step.items():
            axes.plot(range(1, len(errors) + 1), np.array(errors, float), marker=".", label=name)
        axes.set(xlabel=f"steps of {self.label.every} ahead", ylabel="mean absolute error", ylim=0)
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        axes.legend()


def naive_name(season: str | None) -> str:
    """Returns the name of the naive baseline that repeats a season, or else the last reading."""
    return f"a {season} earlier" if season else "last reading"


def _skill(own: np.ndarray, naive: np.ndarray) -> np.ndarray:
    """Takes the sums of the errors and of the readings' sizes, on a last axis.

    A model that repeats the baseline has a skill of exactly 0, whatever float32 rounds.
    """
    same = np.abs(own[..., 0] - naive[..., 0]) <= 1e-7 * (naive[..., 0] + naive[..., 1])
    return np.where(same, 0, 1 - own[..., 0] / naive[..., 0])


def _column(share: float) -> str:
    return f"q{share * 100:g}"


def _draw_means(means: pd.DataFrame, scores: Scores, axes: Axes) -> None:
    axes.plot(means["error"].to_numpy(), marker=".", label="this model")
    axes.plot(means["naive_error"].to_numpy(), ".", label=next(iter(scores.guesses)))
    _name_ticks(means.index, axes)
    axes.set(ylabel="mean absolute error", ylim=0)
    axes.legend()


def _name_ticks(names: pd.Index, axes: Axes) -> None:
    ticks = range(0, len(names), -(-len(names) // 8) or 1)
    axes.set_xticks(ticks, ["".join(filter(str.isprintable, str(names[n])))[:12] for n in ticks])
