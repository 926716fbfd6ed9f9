"""The pictures of a forecast's errors. Those of readings show the first predicted value."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from densepack.artifacts.layout import Label
from densepack.artifacts.scores import Scores
from densepack.core import frequencies, series_names
from densepack.core.spelling import printable
from densepack.tasks.base import Plots
from densepack.tasks.forecast_picture import MOST_SERIES, ForecastPicture, as_plotted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MOST_BARS = 12


class ForecastPlots:
    """Draws from the eval predictions, in which `quantiles` name the quantiles' columns."""

    def __init__(self, label: Label, quantiles: list[str], scores: Scores) -> None:
        self._label, self._scores = label, scores
        self._has_dates = frequencies.named(label.every or "1d").has_dates
        suffix = f"_{label.names[0]}" if label.names[1:] else ""
        self._actual, self._prediction = f"actual{suffix}", f"prediction{suffix}"
        self._interval = [quantiles[end] + suffix for end in (0, -1)] if quantiles[1:] else []

    def of(self, predictions: pd.DataFrame) -> Plots:
        """Returns the pictures that have something to show."""
        lines = predictions.assign(series=_names(predictions))
        found: Plots = {"Error by step ahead": self._steps}
        times = lines["time"].astype("category")  # So each distinct one is taken apart once.
        dates = times.str[:10] if self._has_dates else times.astype("int64")
        hours = times.map(lambda time: f"{time[11:13]}:00").astype(object)
        for title, groups in ("date", dates), ("time of day", hours), ("series", lines["series"]):
            means = lines.groupby(groups)[["error", "naive_error"]].mean().dropna()
            if len(means) > 1:
                draw = self._worst if title == "series" else self._means
                found[f"Error by {title}"] = functools.partial(draw, means)
        if self._interval and dates.nunique() > 1:
            found["Coverage by date"] = functools.partial(self._coverage, lines, dates)
        return found

    def by_series(self, predictions: pd.DataFrame) -> Plots:
        """Returns the forecasts of the worst series, by their names. The very worst comes first."""
        groups = predictions.groupby(_names(predictions))
        worst = groups["error"].mean().nlargest(MOST_SERIES).index
        return {name: self._picture(groups.get_group(name)).latest() for name in worst}

    def _picture(self, lines: pd.DataFrame) -> ForecastPicture:
        shape = len(lines) // self._label.horizon, self._label.horizon
        times = as_plotted(lines["time"].to_numpy(), self._has_dates).reshape(shape)
        return ForecastPicture(
            value=self._label.names[0],
            times=times,
            forecasts=lines[self._prediction].to_numpy().reshape(shape),
            quantiles=lines[self._interval].to_numpy().reshape(*shape, len(self._interval)),
            shares=self._label.quantiles,
            read_at=times,
            readings=lines[self._actual].to_numpy().reshape(shape),
        )

    def _steps(self, axes: Axes) -> None:
        for name, errors in self._scores.error_by_step.items():
            axes.plot(range(1, len(errors) + 1), np.array(errors, float), marker=".", label=name)
        axes.set(xlabel=f"steps of {self._label.every} ahead", ylabel="mean absolute error", ylim=0)
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        axes.legend()

    def _means(self, means: pd.DataFrame, axes: Axes) -> None:
        axes.plot(means["error"].to_numpy(), marker=".", label="this model")
        axes.plot(means["naive_error"].to_numpy(), ".", label=next(iter(self._scores.guesses)))
        _name_ticks(means.index, axes)
        axes.set(ylabel="mean absolute error", ylim=0)
        axes.legend()

    def _worst(self, means: pd.DataFrame, axes: Axes) -> None:
        shown = means.nlargest(_MOST_BARS, "error")
        places = -np.arange(len(shown))
        axes.barh(places + 0.2, shown["error"], 0.4, label="this model")
        axes.barh(places - 0.2, shown["naive_error"], 0.4, label=next(iter(self._scores.guesses)))
        axes.set_yticks(places, [printable(name, 40) for name in shown.index])
        some = f", in the worst {len(shown)} of {len(means):,} series" * (len(shown) < len(means))
        axes.set_xlabel(f"mean absolute error{some}")
        axes.legend()

    def _coverage(self, lines: pd.DataFrame, dates: pd.Series, axes: Axes) -> None:
        shares, actual = self._label.quantiles, lines[self._actual]
        low, high = (lines[name] for name in self._interval)
        covered = actual.between(low, high)[actual.notna()].groupby(dates).mean()
        axes.plot(100 * covered.to_numpy(), marker=".", label="within the interval")
        axes.axhline(100 * (shares[-1] - shares[0]), color="gray", ls="--", label="as asked")
        _name_ticks(covered.index, axes)
        axes.set(ylabel="% of readings", ylim=(0, 102))
        axes.legend()


def _names(predictions: pd.DataFrame) -> np.ndarray:
    """Returns each line's series."""
    keys = predictions.iloc[:, : predictions.columns.get_loc("origin")]
    if keys.columns.empty:
        return np.full(len(keys), "the series", object)
    numbers, distinct = keys.set_index(list(keys)).index.factorize()
    distinct = distinct.to_frame().itertuples(index=False)
    return np.array([series_names.joined(key) for key in distinct], object)[numbers]


def _name_ticks(names: pd.Index, axes: Axes) -> None:
    ticks = range(0, len(names), -(-len(names) // 8) or 1)
    axes.set_xticks(ticks, [printable(str(names[n]), 12) for n in ticks])
