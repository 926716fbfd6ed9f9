"""`densepack fill` on public readings, some of which are hidden from it."""

import time

import numpy as np
import pandas
from public_data import DATA

import densepack_pipelines

_CONFIG = {"data": {"series": {"time": "time", "each": "all"}}}


def _sets():
    speeds = pandas.read_csv(DATA / "los_loop/los_speed.csv")
    speeds.index = pandas.date_range("2012-03-01", periods=len(speeds), freq="5min")
    yield "Los Angeles", speeds, 12
    yield "ETTh1", pandas.read_csv(DATA / "ett/ETTh1.csv", index_col=0, parse_dates=True), 1
    cars = pandas.read_csv(
        DATA / "dodgers/Dodgers.data", header=None, index_col=0, parse_dates=True
    )
    yield "Dodgers", cars.mask(cars < 0).set_axis(["cars"], axis=1), 12


def _hidden(shape, hour):
    """Yields each kind of gap. Those of the first three kinds are drawn for each series apart."""
    rng = np.random.default_rng(0)
    steps, count = shape
    day = 24 * hour

    def stretches(starts, lengths):
        places = np.arange(steps)[:, None]
        return ((places >= starts) & (places < starts + lengths)).any(axis=1)

    def short_ones():
        return stretches(
            rng.integers(steps, size=steps // day), rng.integers(hour, 4 * hour + 1, steps // day)
        )

    def whole_days():
        return stretches(day * rng.choice(steps // day, steps // day // 7, replace=False), day)

    yield "a quarter of the readings", rng.random(shape) < 0.25
    yield "1 to 4 hours a day", np.column_stack([short_ones() for _ in range(count)])
    yield "one day in seven", np.column_stack([whole_days() for _ in range(count)])
    yield "1 to 4 hours a day, all at once", np.column_stack([short_ones()] * count)


def gaps(folder):
    print("| Set | Hidden | `fill` | As it printed | Linear | Daily profile | Seconds |")
    for name, truth, hour in _sets():
        for kind, hidden in _hidden(truth.shape, hour):
            given = truth.mask(hidden).rename_axis("time")
            began = time.perf_counter()
            lines = densepack_pipelines.fill(_CONFIG, given)
            seconds = time.perf_counter() - began
            filled = lines.pivot(index="time", columns="series", values="value")[truth.columns]
            profile = given.groupby(given.index.time).transform("mean")
            guesses = filled, given.interpolate(limit_direction="both"), profile
            own, *peers = (
                np.nanmean(abs(g.to_numpy() - truth.to_numpy())[hidden]) for g in guesses
            )
            figures = own, lines.attrs["errors"]["value"]["fill"], *peers
            row = " | ".join(f"{figure:.3f}" for figure in figures)
            print(f"| {name} | {kind} | {row} | {seconds:.0f} |", flush=True)
