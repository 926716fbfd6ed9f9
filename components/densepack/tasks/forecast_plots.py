"""The pictures of a forecast's errors. Those of readings show the first predicted value."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from densepack.artifacts.layout import Label
from densepack.artifacts.scores import Scores
from densepack.core import frequencies
from densepack.tasks.base import Plots

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MOST_FORECASTS_DRAWN = 12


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
        keys = list(predictions.columns[: predictions.columns.get_loc("origin")])
        series = predictions[keys[0]] if keys else np.full(len(predictions), "")
        for key in keys[1:]:
            series = series + ", " + predictions[key]
        lines = predictions.assign(series=series)
        ranked = lines.groupby("series")["error"].mean().dropna().sort_values().index
        shown = {"a typical series": ranked[len(ranked) // 2], "the worst series": ranked[-1]}
        found: Plots = {
            f"Forecast against actual{f' for {kind}: {name}' if ranked.size > 1 else ''}": (
                functools.partial(self._forecasts, lines[lines["series"] == name])
            )
            for kind, name in shown.items()
        }
        found["Error by step ahead"] = self._steps
        times = lines["time"].astype("category")  # So each distinct one is taken apart once.
        dates = times.str[:10] if self._has_dates else times.astype("int64")
        hours = times.map(lambda time: f"{time[11:13]}:00").astype(object)
        for title, groups in ("date", dates), ("time of day", hours), ("series", lines["series"]):
            means = lines.groupby(groups)[["error", "naive_error"]].mean().dropna()
            if len(means) > 1:
                means = means.sort_values("error", ascending=False) if title == "series" else means
                found[f"Error by {title}"] = functools.partial(self._means, means)
        if self._interval and dates.nunique() > 1:
            found["Coverage by date"] = functools.partial(self._coverage, lines, dates)
        return found

    def _forecasts(self, lines: pd.DataFrame, axes: Axes) -> None:
        """Draws the latest forecasts that do not overlap."""
        kind = "M8[ms]" if self._has_dates else "int64"
        lines = lines.assign(at=lines["time"].str[:19].astype(kind)).sort_values("at")
        chosen: list[pd.DataFrame] = []
        for _, window in reversed(list(lines.groupby("origin", sort=False))):
            if not chosen or window["at"].max() < chosen[-1]["at"].min():
                chosen.append(window)
            if len(chosen) == max(_MOST_FORECASTS_DRAWN, 100 // self._label.horizon):
                break
        actual = lines[lines["at"] >= chosen[-1]["at"].min()].drop_duplicates("at")
        axes.plot(actual["at"], actual[self._actual], color="black", lw=0.9, label="actual")
        for number, window in enumerate(chosen):
            label = None if number else "forecast"
            axes.plot(window["at"], window[self._prediction], "C0.-", ms=3, label=label)
            if self._interval:
                edges = (window[name].to_numpy() for name in ("at", *self._interval))
                axes.fill_between(*edges, color="C0", alpha=0.2, lw=0)
        axes.set_ylabel(self._label.names[0][:30])
        axes.legend()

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

    def _coverage(self, lines: pd.DataFrame, dates: pd.Series, axes: Axes) -> None:
        shares, actual = self._label.quantiles, lines[self._actual]
        low, high = (lines[name] for name in self._interval)
        covered = actual.between(low, high)[actual.notna()].groupby(dates).mean()
        axes.plot(100 * covered.to_numpy(), marker=".", label="within the interval")
        axes.axhline(100 * (shares[-1] - shares[0]), color="gray", ls="--", label="as asked")
        _name_ticks(covered.index, axes)
        axes.set(ylabel="% of readings", ylim=(0, 102))
        axes.legend()


def _name_ticks(names: pd.Index, axes: Axes) -> None:
    ticks = range(0, len(names), -(-len(names) // 8) or 1)
    axes.set_xticks(ticks, ["".join(filter(str.isprintable, str(names[n])))[:12] for n in ticks])
